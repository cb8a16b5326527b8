#include "nic_model/receive_buffer.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace fauxnic {
namespace {

// Half is kept for work, even if the cable holds more than the other half.
uint64_t PauseThreshold(uint64_t size, std::optional<uint64_t> headroom) {
  return headroom ? size - std::min(*headroom, size / 2) : UINT64_MAX;
}

}  // namespace

ReceiveBuffer::ReceiveBuffer(EventQueue& events, uint64_t size, Port& port)
    : events_(events),
      size_(size),
      port_(port),
      pause_above_(PauseThreshold(size, port.pause_headroom())),
      resume_(events, [this] { ResumeIfDrained(); }) {}

void ReceiveBuffer::Hold(uint32_t bytes, Time until) {
  if (until <= events_.now()) return;
  held_.Push({.until = until, .bytes = bytes});
  taken_ += bytes;
  if (taken_ <= pause_above_ || resume_.running()) return;
  if (!jammed_) port_.SendPause(kAllPriorities, true);
  resume_.Set(held_.front().until);
}

void ReceiveBuffer::SetJammed(bool jammed) {
  if (std::exchange(jammed_, jammed) != jammed && !resume_.running()) {
    port_.SendPause(kAllPriorities, jammed);
  }
}

void ReceiveBuffer::ReleaseDue() {
  while (!held_.empty() && held_.front().until <= events_.now()) taken_ -= held_.Pop().bytes;
}

void ReceiveBuffer::ResumeIfDrained() {
  ReleaseDue();
  if (taken_ <= pause_above_ / 8 * 7) {
    if (!jammed_) port_.SendPause(kAllPriorities, false);
  } else {
    resume_.Set(held_.front().until);
  }
}

uint64_t ReceiveBuffer::BytesHeld() const {
  uint64_t bytes = taken_;
  for (size_t i = 0; i < held_.size() && held_[i].until <= events_.now(); ++i) {
    bytes -= held_[i].bytes;
  }
  return bytes;
}

}  // namespace fauxnic
