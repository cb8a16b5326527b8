#include "nic_model/qp_table.h"

#include <utility>

namespace fauxnic {
namespace {

// Lower numbers are for management.
constexpr uint32_t kFirstNumber = 0x11;
constexpr uint32_t kLastNumber = QpTable::kMulticast - 1;

}  // namespace

QpTable::QpTable(uint32_t offset) : next_number_(kFirstNumber + offset) {}

// Numbers are reused as late as possible, so that stray packets find nobody.
uint32_t QpTable::Add(QueuePair& qp, bool management) {
  if (management) {
    management_ = {.number = kManagement, .qp = &qp};
    return kManagement;
  }
  if (size_t{2} * ++size_ > slots_.size()) {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.qp != nullptr) slots_[slot.number & (slots_.size() - 1)] = slot;
    }
  }
  while (true) {
    const uint32_t number = next_number_;
    next_number_ = number < kLastNumber ? number + 1 : kFirstNumber;
    Slot& slot = slots_[number & (slots_.size() - 1)];
    if (slot.qp != nullptr) continue;
    slot = {.number = number, .qp = &qp};
    return number;
  }
}

void QpTable::Remove(uint32_t number) {
  if (number == kManagement) {
    management_ = {};
    return;
  }
  slots_[number & (slots_.size() - 1)] = {};
  --size_;
}

}  // namespace fauxnic
