#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace fauxnic {

class QueuePair;

// Numbers a NIC's queue pairs, and finds them. As in hardware, a number's low bits are its index.
class QpTable {
 public:
  // The connection manager's. It is made late, when its index may be taken, so it has its own slot.
  static constexpr uint32_t kManagement = 1;
  static constexpr uint32_t kMulticast = 0xffffff;

  struct Slot {
    uint32_t number = 0;
    QueuePair* qp = nullptr;
  };

  // `offset` is how far above the lowest number it starts.
  explicit QpTable(uint32_t offset);

  uint32_t Add(QueuePair& qp, bool management);
  void Remove(uint32_t number);

  // It holds another number, or none, if there is no such queue pair.
  const Slot& SlotOf(uint32_t number) const {
    return number == kManagement ? management_ : slots_[number & (slots_.size() - 1)];
  }

  template <typename Visit>
  void ForEach(Visit visit) const {
    if (management_.qp != nullptr) visit(*management_.qp);
    for (const Slot& slot : slots_) {
      if (slot.qp != nullptr) visit(*slot.qp);
    }
  }

 private:
  std::vector<Slot> slots_{2};  // A power of two, and at most half full.
  uint32_t size_ = 0;
  uint32_t next_number_;
  Slot management_;
};

}  // namespace fauxnic
