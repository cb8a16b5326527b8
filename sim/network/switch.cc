#include "sim/network/switch.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace fauxnic {
namespace {

// Set in the argument of an event that says that the link is free. The rest is the address of the
// packet that is likely to go, so that it gets prefetched.
constexpr uintptr_t kWake = 1;

}  // namespace

bool SharedBuffer::Admit(const Packet& packet, uint64_t queued) {
  return config_.pfc.enabled ? AdmitLossless(packet) : AdmitLossy(packet, queued);
}

uint64_t SharedBuffer::PauseThreshold() const {
  if (config_.pfc.pause_above) return *config_.pfc.pause_above;
  return static_cast<uint64_t>(config_.pfc.alpha * static_cast<double>(config_.buffer - taken_));
}

bool SharedBuffer::WouldResume(uint64_t bytes_held) const {
  return bytes_held == 0 ||
         bytes_held < config_.pfc.resume_below.value_or(PauseThreshold() * 4 / 5);
}

[[gnu::noinline]] void SharedBuffer::SetPaused(const Packet& packet, bool paused) {
  InputOf(packet).paused = paused;
  auto& facing = static_cast<SwitchPort&>(*cabling_.stations[Reverse(packet.last_link())]);
  facing.link().SendPause(Only(packet.priority), paused);
}

// An input's packets take the shared buffer until it is paused, and then its own headroom.
bool SharedBuffer::AdmitLossless(const Packet& packet) {
  SwitchInput& input = InputOf(packet);
  if (!input.paused && taken_ + packet.wire_size <= config_.buffer) {
    input.shared_taken += packet.wire_size;
    taken_ += packet.wire_size;
    if (input.shared_taken <= PauseThreshold()) return true;
  } else if (packet.wire_size <= input.headroom - input.headroom_taken) {
    input.headroom_taken += packet.wire_size;
  } else {
    cabling_.simulation.Drop(packet, DropReason::kHeadroomFull);
    return false;
  }
  if (!input.paused) SetPaused(packet, true);
  return true;
}

// A queue may grow as long as what is still free, so a congested port leaves room for the others.
bool SharedBuffer::AdmitLossy(const Packet& packet, uint64_t queued) {
  if (taken_ + queued + packet.wire_size > config_.buffer) {
    cabling_.simulation.Drop(packet, DropReason::kSwitchBufferFull);
    return false;
  }
  InputOf(packet).shared_taken += packet.wire_size;
  taken_ += packet.wire_size;
  return true;
}

[[gnu::noinline]] void SharedBuffer::MarkAtRandom(Packet& packet, uint64_t queued) {
  const EcnConfig& ecn = config_.ecn;
  if (queued <= ecn.max && !random_.Chance(ecn.probability * static_cast<double>(queued - ecn.min) /
                                           static_cast<double>(ecn.max - ecn.min))) {
    return;
  }
  packet.markable = false;
  packet.route.traffic_class |= ecn::kCongested;
  cabling_.simulation.Emit(event::PacketMarked{packet});
}

// The headroom is given back first, so that all of it is there for the next pause.
void SharedBuffer::Release(Packet& packet, uint64_t queued) {
  if (queued > config_.ecn.min && config_.ecn.enabled && packet.markable) {
    MarkAtRandom(packet, queued);
  }
  SwitchInput& input = InputOf(packet);
  const uint32_t from_headroom = std::min(input.headroom_taken, packet.wire_size);
  input.headroom_taken -= from_headroom;
  input.shared_taken -= packet.wire_size - from_headroom;
  taken_ -= packet.wire_size - from_headroom;
  if (input.paused && input.headroom_taken == 0 && WouldResume(input.shared_taken)) {
    SetPaused(packet, false);
  }
}

// Most of a large model's events come here, so it is made one function.
[[gnu::flatten]] void SwitchPort::OnEvent(uintptr_t argument) {
  EventQueue& events = link_.cabling().simulation.events;
  const bool free = link_.free_at() <= events.now();
  if ((argument & kWake) != 0) {
    will_wake_ = false;
    if (free && ready() != 0) SendNext();
  } else if (PacketPtr packet = PacketIn(argument);
             free && (ready() | (paused_ & Only(packet->priority))) == 0) {
    return Send(std::move(packet));
  } else {
    Enqueue(std::move(packet));
  }
  while (ready() != 0 && !will_wake_ && events.SkipTo(link_.free_at())) SendNext();
  WakeWhenFree();
}

void SwitchPort::Enqueue(PacketPtr packet) {
  Queue& queue = queues_[packet->priority];
  if (!buffer_.Admit(*packet, queue.bytes)) return;
  waiting_ |= Only(packet->priority);
  queue.bytes += packet->wire_size;
  packet->queued -= link_.cabling().simulation.now();
  packet->next_in_queue = nullptr;
  Packet* const added = packet.release();
  (queue.first == nullptr ? queue.first : queue.last->next_in_queue) = added;
  queue.last = added;
}

SwitchPort::Queue& SwitchPort::NextQueue() { return queues_[std::bit_width(ready()) - 1]; }

void SwitchPort::WakeWhenFree() {
  if (ready() == 0 || std::exchange(will_wake_, true)) return;
  EventQueue& events = link_.cabling().simulation.events;
  events.Schedule(std::max(link_.free_at(), events.now()), *this,
                  reinterpret_cast<uintptr_t>(NextQueue().first) | kWake);
}

void SwitchPort::SendNext() {
  Queue& queue = NextQueue();
  PacketPtr packet(queue.first);
  queue.first = packet->next_in_queue;
  if (queue.first == nullptr) {
    waiting_ &= ~Only(packet->priority);
  } else {
    __builtin_prefetch(queue.first);
  }
  queue.bytes -= packet->wire_size;
  packet->queued += link_.cabling().simulation.now();
  buffer_.Release(*packet, queue.bytes);
  Send(std::move(packet));
}

void SwitchPort::Send(PacketPtr packet) {
  if (packet->collects_telemetry) {
    packet->telemetry()->Record(packet->switches_passed(),
                                {.time = link_.cabling().simulation.now(),
                                 .link_rate = link_.rate(),
                                 .queue_bytes = queues_[packet->priority].bytes,
                                 .bytes_sent = bytes_sent_,
                                 .port = id()});
  }
  bytes_sent_ += packet->wire_size;
  link_.Send(std::move(packet));
}

void SwitchPort::OnPause(Priorities priorities, bool paused) {
  paused_ = paused ? paused_ | priorities : paused_ & ~priorities;
  WakeWhenFree();
}

uint64_t SwitchPort::BytesQueued() const {
  uint64_t bytes = 0;
  for (const Queue& queue : queues_) bytes += queue.bytes;
  return bytes;
}

}  // namespace fauxnic
