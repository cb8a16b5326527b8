#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "sim/replay/foresight.h"
#include "sim/replay/step.h"
#include "traces/census.h"

namespace fauxnic::replay {

// Finds what each line followed from. docs/replay.md gives the rules.
//
// A line only ever waits for earlier ones, so a trace that a device produced can't deadlock.
class Planner {
 public:
  Planner(const trace::Census& census, const Foresight& foresight)
      : census_(census), foresight_(foresight) {}

  // `step` has its record, which the census has just seen.
  void Plan(const trace::Meaning& meaning, const Thread& thread, Step& step);

 private:
  struct Process;

  struct History {
    Process* process = nullptr;
    MarkPtr last;
    uint64_t last_action = 0;  // The ordinal of its last send or call.
    const Node* chained = nullptr;
  };

  // The last that was sent to a process, while it could be what that is watching its memory for.
  struct Write {
    MarkPtr mark;
    Landing landing;
    Time plausible_from{};
    std::optional<Time> confirmed_at = {};
  };

  struct Process {
    std::vector<const History*> threads;
    std::optional<Write> write;
  };

  NodePtr NodeOf(const trace::ObjectPtr& object);
  void Forget(const trace::Object& object);
  void After(const MarkPtr& mark);
  void Touch(Node& node);
  void Mention(Node& node);
  NodePtr Resolve(const trace::ObjectPtr& object);
  void ResolveLocalKeys(const trace::Segments& segments, uint32_t host);

  void Plan(const trace::PostSend& line, const trace::Meaning& meaning);
  void Plan(const trace::PostRecv& line, const trace::Meaning& meaning);
  void Plan(const trace::Completion& line, const trace::Meaning& meaning);
  void PlanCall(const trace::Meaning& meaning);

  void NoteStraggler();
  void AimRequest(const trace::PostSend& line, const trace::Meaning& meaning);
  void ClaimReceive(Node& queue, bool waits);
  void NoteUsers(uint64_t request);
  void AwaitWrite();
  void NoteWrite(const trace::PostSend& line, const trace::Meaning& meaning);
  void AwaitUsers(Node& node);
  void SetThinkTime();

  const trace::Census& census_;
  const Foresight& foresight_;
  uint64_t ordinal_ = 0;
  absl::flat_hash_map<uint64_t, NodePtr> nodes_;  // By serial number.
  std::array<NodePtr, 64> recent_nodes_;          // A cache of that.
  absl::node_hash_map<const Thread*, History> histories_;
  absl::node_hash_map<uint32_t, Process> processes_;
  std::multimap<uint64_t, NodePtr> straggling_senders_;  // By the lines that end their waits.

  // Of the line in hand.
  Step* step_ = nullptr;
  History* history_ = nullptr;
  std::optional<Time> landed_by_;
};

}  // namespace fauxnic::replay
