#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/port.h"
#include "core/random.h"
#include "sim/network/link.h"
#include "sim/network/network_config.h"

// An output-queued, store-and-forward switch. A packet takes buffer only while it waits, so one
// that finds its port free costs a single event.
namespace fauxnic {

// What one priority of one link has brought into a switch, and is still waiting there.
struct SwitchInput {
  uint32_t headroom = 0;
  uint32_t headroom_taken = 0;
  uint32_t shared_taken = 0;
  bool paused = false;
};

// Every switch's inputs. Most traffic has one priority, whose inputs then lie together.
class SwitchInputs {
 public:
  explicit SwitchInputs(size_t links) : links_(links), inputs_(links * kPriorityCount) {}

  SwitchInput& at(LinkId link, uint8_t priority) { return inputs_[(priority * links_) + link]; }
  const SwitchInput& at(LinkId link, uint8_t priority) const {
    return inputs_[(priority * links_) + link];
  }

 private:
  size_t links_;
  std::vector<SwitchInput> inputs_;
};

// What a switch's ports share: its buffer, and the rules for taking some.
class alignas(64) SharedBuffer {
 public:
  SharedBuffer(Cabling& cabling, const NetworkConfig& config, SwitchInputs& inputs, uint32_t number)
      : cabling_(cabling),
        config_(config),
        inputs_(inputs),
        random_(cabling.simulation.seed, "switch", number) {}

  // For a packet that is to wait behind `queued` bytes. False means that it is dropped.
  bool Admit(const Packet& packet, uint64_t queued);
  // For one that leaves `queued` bytes behind it. It is marked now, so that the news is fresh.
  void Release(Packet& packet, uint64_t queued);

  // Whether an input that is paused would be let go, were these all of its bytes.
  bool WouldResume(uint64_t bytes_held) const;

 private:
  bool AdmitLossless(const Packet& packet);
  bool AdmitLossy(const Packet& packet, uint64_t queued);
  void MarkAtRandom(Packet& packet, uint64_t queued);
  void SetPaused(const Packet& packet, bool paused);
  uint64_t PauseThreshold() const;
  SwitchInput& InputOf(const Packet& packet) {
    return inputs_.at(packet.last_link(), packet.priority);
  }

  Cabling& cabling_;
  const NetworkConfig& config_;
  SwitchInputs& inputs_;
  uint64_t taken_ = 0;
  RandomStream random_;
};

// An output, with a queue for each priority. The highest that isn't paused goes first.
class alignas(128) SwitchPort final : public Station {
 public:
  struct Queue {
    Packet* first = nullptr;
    Packet* last = nullptr;
    uint64_t bytes = 0;
  };

  SwitchPort(const Link& link, SharedBuffer& buffer) : link_(link), buffer_(buffer) {}

  void OnEvent(uintptr_t argument) override;
  void OnPause(Priorities priorities, bool paused) override;

  Link& link() { return link_; }
  LinkId id() const { return link_.id(); }
  const SharedBuffer& buffer() const { return buffer_; }
  const Queue& queue(uint8_t priority) const { return queues_[priority]; }
  Priorities paused() const { return paused_; }
  uint64_t BytesQueued() const;

 private:
  Priorities ready() const { return waiting_ & ~paused_; }
  Queue& NextQueue();
  void Enqueue(PacketPtr packet);
  void SendNext();
  void Send(PacketPtr packet);
  void WakeWhenFree();

  Link link_;
  SharedBuffer& buffer_;
  Priorities waiting_ = 0;
  Priorities paused_ = 0;
  bool will_wake_ = false;
  uint32_t bytes_sent_ = 0;
  std::array<Queue, kPriorityCount> queues_{};
};

}  // namespace fauxnic
