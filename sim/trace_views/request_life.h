#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "traces/record.h"

namespace fauxnic {

enum class Milestone : uint8_t {
  kPosted,
  kDoorbell,
  kFetched,
  kFirstSent,  // Its first bit left.
  kLastSent,   // Its last bit left, for the first time.
  kArrived,
  kReplied,
  kAnswered,
  kRetired,
  kVisible,
  kPolled,
};

inline constexpr auto kMilestoneNames = std::to_array<std::string_view>(
    {"posted", "doorbell", "fetched", "first_sent", "last_sent", "arrived", "replied", "answered",
     "retired", "visible", "polled"});

// Whose requests they are.
struct QueueIdentity {
  // Such as `QP 0x11 on 127.0.0.1, "bulk"`, with the name as the trace has it.
  std::string Label() const;

  uint64_t serial = 0;  // No other in the trace has it.
  uint32_t qpn = 0;
  std::string address;
  std::string name;
};

// All that a trace tells of one send request.
class RequestLife {
 public:
  struct Step {
    bool is_nak() const { return event.packet >= uint32_t{trace::ModelEvent::kSequenceNak}; }

    Time time{};
    trace::ModelEvent event;
    uint64_t omitted_before = 0;  // A request that retries for ever can't keep them all.
  };
  struct Poll {
    Time time{};
    uint64_t line = 0;
    uint32_t status = 0;
  };
  struct Troubles {
    uint64_t resends = 0;
    uint64_t drops = 0;
    uint64_t naks = 0;
  };

  explicit RequestLife(const trace::Record& post);

  void Add(Time time, const trace::ModelEvent& event);
  void Add(const Poll& poll);

  uint64_t line() const { return line_; }
  uint32_t process() const { return process_; }
  uint64_t wr_id() const { return wr_id_; }
  uint64_t bytes() const { return bytes_; }
  std::string OpcodeName() const { return trace::kRequestOpcodes.Spell(opcode_); }
  // Empty if it never ended.
  std::string StatusName() const;

  const std::vector<Step>& steps() const { return steps_; }
  const std::optional<trace::ModelEvent>& retirement() const { return retirement_; }
  const std::optional<Poll>& poll() const { return poll_; }
  const Troubles& troubles() const { return troubles_; }
  Time posted_at() const { return times_.front(); }
  Time last_seen_at() const { return last_seen_at_; }
  std::optional<Time> TimeOf(Milestone milestone) const;

 private:
  void Pass(Milestone milestone, Time time) { times_[static_cast<size_t>(milestone)] = time; }
  void NoteMilestones(const Step& step);
  void Keep(const Step& step);

  uint64_t line_;
  uint32_t process_;
  uint32_t opcode_;
  uint64_t wr_id_;
  uint64_t bytes_;
  std::array<Time, kMilestoneNames.size()> times_{};  // Or kNever.
  Time last_seen_at_;
  std::vector<Step> steps_;
  std::optional<trace::ModelEvent> retirement_;
  std::optional<Poll> poll_;
  Troubles troubles_{};
};

}  // namespace fauxnic
