#include "nic_model/pacing/timing_wheel.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/prefetch.h"

namespace fauxnic {
namespace {

constexpr int64_t kNoSlot = INT64_MAX;
constexpr int64_t kMostSlots = 1 << 20;
constexpr uint32_t kDecisionCycles = 4;

}  // namespace

void TimingWheel::Settings::Declare(Parameters& parameters) {
  parameters.Duration("slot", slot, 1ns, 1s);
  parameters.Duration("horizon", horizon, 1ns, 3600s);
  parameters.Require("horizon", "must be from 1 to 1048576 times the slot",
                     [this] { return horizon >= slot && horizon / slot <= kMostSlots; });
}

TimingWheel::TimingWheel(const Settings& settings, const Context& /*context*/)
    : slot_width_(settings.slot), slot_count_(settings.horizon / settings.slot) {}

void TimingWheel::Add(Time now, ScheduledFlow& flow) {
  if (flow.due <= now) {
    // It doesn't overtake those whose slots have begun.
    if (next_turn_ <= now) TurnTo(now);
    ready_.Push(flow);
    return;
  }
  TurnTo(now);
  if (slots_.empty()) {
    slots_.resize(slot_count_);
    occupied_.resize((slot_count_ + 63) / 64);
    nodes_.resize(1);
  }
  const int64_t slot = (flow.due + slot_width_ - Time(1)) / slot_width_;
  const uint32_t node = NewNode(flow, slot);
  int64_t turn = slot;
  if (slot < cursor_ + slot_count_) {
    PutInSlot(node);
  } else {
    later_laps_[slot / slot_count_].push_back(node);
    turn -= slot % slot_count_;
    ++moves_owed_;
  }
  next_turn_ = std::min(next_turn_, turn * slot_width_);
}

void TimingWheel::Remove(ScheduledFlow& flow) {
  if (TurnQueue::Holds(flow)) {
    ready_.Remove(flow);
    return;
  }
  nodes_[flow.ticket - TurnQueue::kFirstFreeTicket].flow = nullptr;
  --waiting_;
}

ScheduledFlow* TimingWheel::Pick(Time now) {
  if (next_turn_ <= now) TurnTo(now);
  ScheduledFlow* const flow = ready_.Pop();
  if (flow != nullptr && moves_owed_ > 0) --moves_owed_;
  return flow;
}

// A slot is a link, and a flow has a link and a time.
Scheduler::Cost TimingWheel::cost() const {
  return {
      .cycles_per_decision = moves_owed_ > 0 ? 2 * kDecisionCycles : kDecisionCycles,
      .state_bytes = (4 * static_cast<uint64_t>(slot_count_)) + (8 * (ready_.size() + waiting_))};
}

const ScheduledFlow* TimingWheel::Upcoming(uint32_t decisions) const {
  if (decisions < ready_.size()) return ready_.Peek(decisions);
  size_t to_skip = decisions - ready_.size();
  if (to_skip >= in_slots_) return nullptr;
  int64_t slot = cursor_ - 1;
  const auto next_list = [&] {
    slot = NextOccupied(slot + 1, kNoSlot);
    return slots_[slot % slot_count_];
  };
  List list = next_list();
  uint32_t node = nodes_[list].next;
  for (; to_skip > 0; --to_skip) {
    if (node == list) node = list = next_list();
    node = nodes_[node].next;
  }
  // For the next two guesses.
  Prefetch(&nodes_[nodes_[node].next]);
  Prefetch(&nodes_[nodes_[next_list()].next]);
  Prefetch(&nodes_[next_list()]);
  return nodes_[node].flow;
}

uint32_t TimingWheel::NewNode(ScheduledFlow& flow, int64_t slot) {
  uint32_t node = free_nodes_;
  if (node != 0) {
    free_nodes_ = nodes_[node].next;
    Prefetch(&nodes_[free_nodes_]);
  } else {
    node = static_cast<uint32_t>(nodes_.size());
    nodes_.emplace_back();
  }
  nodes_[node] = {.flow = &flow, .slot = slot};
  flow.ticket = TurnQueue::kFirstFreeTicket + node;
  ++waiting_;
  return node;
}

void TimingWheel::Append(List& list, uint32_t node) {
  nodes_[node].next = list == 0 ? node : std::exchange(nodes_[list].next, node);
  list = node;
}

uint32_t TimingWheel::PopFront(List& list) {
  const uint32_t first = nodes_[list].next;
  nodes_[list].next = nodes_[first].next;
  if (first == list) list = 0;
  return first;
}

void TimingWheel::PutInSlot(uint32_t node) {
  const int64_t index = nodes_[node].slot % slot_count_;
  Append(slots_[index], node);
  occupied_[index / 64] |= uint64_t{1} << (index % 64);
  ++in_slots_;
}

void TimingWheel::TurnTo(Time now) {
  while (next_turn_ <= now) {
    cursor_ = next_turn_ / slot_width_;
    OpenSlot();
    const int64_t next = NextOccupied(
        cursor_, later_laps_.empty() ? kNoSlot : later_laps_.begin()->first * slot_count_);
    next_turn_ = next == kNoSlot ? kNever : next * slot_width_;
  }
  cursor_ = (now / slot_width_) + 1;
}

void TimingWheel::OpenSlot() {
  const int64_t index = cursor_ % slot_count_;
  if (index == 0) {
    if (const auto lap = later_laps_.extract(cursor_ / slot_count_)) {
      const std::vector<uint32_t>& nodes = lap.mapped();
      for (size_t i = 0; i < nodes.size(); ++i) {
        if (constexpr size_t kAhead = 16; i + kAhead < nodes.size())
          Prefetch(&nodes_[nodes[i + kAhead]]);
        PutInSlot(nodes[i]);
      }
    }
  }
  while (slots_[index] != 0) {
    const uint32_t node = PopFront(slots_[index]);
    nodes_[node].next = std::exchange(free_nodes_, node);
    --in_slots_;
    if (nodes_[node].flow == nullptr) continue;
    --waiting_;
    ready_.Push(*nodes_[node].flow);
  }
  occupied_[index / 64] &= ~(uint64_t{1} << (index % 64));
}

// Returns `end` if there is none before it.
int64_t TimingWheel::NextOccupied(int64_t from, int64_t end) const {
  if (in_slots_ == 0) return end;
  for (int64_t slot = from, index = slot % slot_count_; slot < end;) {
    const uint64_t rest = occupied_[index / 64] >> (index % 64);
    if (rest != 0) return std::min(end, slot + std::countr_zero(rest));
    const int64_t step = std::min(64 - (index % 64), slot_count_ - index);
    slot += step;
    index = index + step < slot_count_ ? index + step : 0;
  }
  return end;
}

}  // namespace fauxnic
