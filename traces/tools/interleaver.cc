#include "traces/tools/interleaver.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/status_macros.h"

namespace fauxnic::trace {
namespace {

// A cause that is further back says little about the clocks.
constexpr size_t kMostStamps = 4096;

}  // namespace

absl::StatusOr<Prospects> Prospects::Of(const std::vector<FilePtr>& files,
                                        const Directory& directory) {
  Prospects prospects;
  for (uint32_t trace = 0; trace < files.size(); ++trace) {
    const auto note = [&](const Causes::OfLine& line) {
      for (const Happening& effect : line.effects) {
        Total& total = prospects.totals.try_emplace(effect, Total{0, trace}).first->second;
        ++total.count;
        if (total.only_in != trace) total.only_in.reset();
      }
      for (const Causes::Use& use : line.uses) {
        Causes::Use& last = prospects.last_uses[use.made].try_emplace(trace, use).first->second;
        last.posted_at = std::max(last.posted_at, use.posted_at);
        last.over_on_line = std::max(last.over_on_line, use.over_on_line);
      }
    };
    FAUXNIC_ASSIGN_OR_RETURN(Cursor cursor, Cursor::Open(files[trace]));
    Causes causes(directory, trace);
    FAUXNIC_RETURN_IF_ERROR(cursor.ForEach([&] { note(causes.Of(cursor)); }));
    note(causes.Rest());
  }
  return prospects;
}

Prospects::Total Prospects::TotalOf(const Happening& happening) const {
  const auto found = totals.find(happening);
  return found == totals.end() ? Total() : found->second;
}

uint64_t Prospects::UnsentMessages() const {
  uint64_t unsent = 0;
  for (const auto& [happening, sent] : totals) {
    if (happening.kind != Happening::kMessageSent) continue;
    Happening taken = happening;
    taken.kind = Happening::kMessageTaken;
    unsent += std::max(TotalOf(taken).count, sent.count) - sent.count;
  }
  return unsent;
}

Interleaver::Interleaver(const Directory& directory, const Prospects& prospects,
                         std::vector<Time> offsets)
    : directory_(directory), prospects_(prospects), offsets_(std::move(offsets)) {}

absl::Status Interleaver::Run(const std::vector<FilePtr>& files, Visit visit) {
  inputs_.reserve(files.size());
  for (uint32_t trace = 0; trace < files.size(); ++trace) {
    FAUXNIC_ASSIGN_OR_RETURN(Cursor cursor, Cursor::Open(files[trace]));
    inputs_.push_back({std::move(cursor), Causes(directory_, trace)});
    FAUXNIC_RETURN_IF_ERROR(Advance(inputs_.back()));
  }
  while (const std::optional<uint32_t> trace = Choose()) {
    const Time time = Admit(*trace);
    if (std::chrono::abs(time) > kLongestTrace) {
      return absl::InvalidArgumentError("together the traces last longer than a trace may");
    }
    visit(*trace, inputs_[*trace].cursor, time);
    FAUXNIC_RETURN_IF_ERROR(Advance(inputs_[*trace]));
  }
  return absl::OkStatus();
}

absl::Status Interleaver::Advance(Input& input) {
  FAUXNIC_ASSIGN_OR_RETURN(const bool more, input.cursor.Next());
  if (more) input.line = input.causes.Of(input.cursor);
  input.ended = !more;
  return absl::OkStatus();
}

bool Interleaver::Binds(const Causes::Cause& cause) const {
  if (cause.times > prospects_.TotalOf(cause.what).count) return false;
  if (!cause.unless_lost) return true;
  Happening taken = *cause.unless_lost;
  taken.kind = Happening::kMessageTaken;
  return prospects_.TotalOf(taken).count == prospects_.TotalOf(*cause.unless_lost).count;
}

// If a number was used again, only the clocks can tell whose its users were.
const std::map<uint32_t, Causes::Use>* Interleaver::UsersOf(const Happening& ended) const {
  const auto users = prospects_.last_uses.find(ended);
  const auto history = histories_.find(ended);
  const bool is_last =
      history != histories_.end() && history->second.count == prospects_.TotalOf(ended).count;
  return is_last && users != prospects_.last_uses.end() ? &users->second : nullptr;
}

Interleaver::Wait Interleaver::WaitOf(uint32_t trace) const {
  for (const Causes::Cause& cause : inputs_[trace].line.causes) {
    const auto history = histories_.find(cause.what);
    const uint64_t count = history == histories_.end() ? 0 : history->second.count;
    if (count >= cause.times || !Binds(cause)) continue;
    // What its own trace does later is no cause, though it may have the same number.
    if (prospects_.TotalOf(cause.what).only_in != trace) return Wait::kForCause;
  }
  for (const Happening& ended : inputs_[trace].line.ends) {
    const auto* const users = UsersOf(ended);
    if (users == nullptr) continue;
    for (const auto& [user, use] : *users) {
      const Input& input = inputs_[user];
      if (user != trace && !input.ended && input.cursor.record().line <= use.over_on_line) {
        return Wait::kForUsers;
      }
    }
  }
  return Wait::kNone;
}

std::optional<uint32_t> Interleaver::Choose() {
  std::optional<std::tuple<Wait, Time, uint32_t>> best;
  for (uint32_t trace = 0; trace < inputs_.size(); ++trace) {
    if (inputs_[trace].ended) continue;
    const std::tuple rank(WaitOf(trace), inputs_[trace].cursor.record().time + offsets_[trace],
                          trace);
    if (!best || rank < *best) best = rank;
  }
  if (!best) return std::nullopt;
  if (std::get<Wait>(*best) == Wait::kForCause) ++contradictions_;
  return std::get<uint32_t>(*best);
}

Time Interleaver::Admit(uint32_t trace) {
  const Input& input = inputs_[trace];
  const Time own_time = input.cursor.record().time;
  for (const Causes::Cause& cause : input.line.causes) {
    const auto found = histories_.find(cause.what);
    if (found == histories_.end() || found->second.count < cause.times || !Binds(cause)) continue;
    const History& history = found->second;
    const uint64_t age = history.count - cause.times;
    if (age >= history.latest.size()) continue;
    const Stamp& stamp = history.latest[history.latest.size() - 1 - age];
    if (stamp.trace == trace) continue;
    NoteLead(stamp.trace, stamp.own_time, trace);
    offsets_[trace] = std::max(offsets_[trace], stamp.time - own_time);
  }
  for (const Happening& ended : input.line.ends) {
    const auto* const users = UsersOf(ended);
    if (users == nullptr) continue;
    for (const auto& [user, use] : *users) {
      if (user != trace) NoteLead(user, use.posted_at, trace);
    }
  }
  now_ = std::max(now_, own_time + offsets_[trace]);
  for (const Happening& effect : input.line.effects) {
    History& history = histories_[effect];
    ++history.count;
    if (history.latest.size() == kMostStamps) history.latest.DropFront();
    if (effect.kind != Happening::kMessageTaken) history.latest.Push({trace, own_time, now_});
  }
  return now_;
}

void Interleaver::NoteLead(uint32_t cause, Time cause_time, uint32_t effect) {
  const Time lead = cause_time - inputs_[effect].cursor.record().time;
  Time& most = leads_.try_emplace({cause, effect}, lead).first->second;
  most = std::max(most, lead);
}

}  // namespace fauxnic::trace
