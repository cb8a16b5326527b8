#include "traces/tools/tail.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace fauxnic::trace {
namespace {

constexpr size_t kFewestBetweenSweeps = 1024;

// One line can take a queue pair as far as RTS, but not through it to a halt.
bool CanFold(const ModifyQp& earlier, const ModifyQp& later) {
  if (later.qp != earlier.qp) return false;
  return !later.state || later.state == earlier.state ||
         (later.state >= IBV_QPS_INIT && later.state <= IBV_QPS_RTS);
}

// Folds each change of a connection into the one before, unless it was used between the two.
void Fold(Part& connection, std::vector<uint64_t> uses) {
  std::ranges::sort(uses);
  std::vector<Part::Line> folded = {connection.lines.front()};
  for (size_t i = 1; i < connection.lines.size(); ++i) {
    const Part::Line& line = connection.lines[i];
    auto& attributes = std::get<ModifyQp>(folded.back().record.body);
    const auto& change = std::get<ModifyQp>(line.record.body);
    const auto use = std::ranges::upper_bound(uses, folded.back().position);
    if (!CanFold(attributes, change) || (use != uses.end() && *use < line.position)) {
      folded.push_back(line);
      continue;
    }
    Absorb(attributes, change);
    // The peer is sure to exist only at the line that named it.
    if (change.dest_qpn) folded.back().position = line.position;
  }
  connection.lines = std::move(folded);
}

void FoldConnections(Parts& parts) {
  absl::flat_hash_map<PartId, std::vector<uint64_t>> uses;
  for (const auto& [id, part] : parts) {
    const bool is_connection = part.StartsWith<ModifyQp>() != nullptr;
    if (is_connection && part.lines.size() > 1) uses[id] = {};
  }
  for (const auto& [id, part] : parts) {
    for (const PartId needed : part.needs) {
      const auto found = uses.find(needed);
      if (found == uses.end()) continue;
      for (const Part::Line& line : part.lines) found->second.push_back(line.position);
    }
  }
  for (auto& [id, positions] : uses) Fold(parts[id], std::move(positions));
}

// A model's event names its request by a count, which the dropped requests have left.
class Renumbering {
 public:
  Renumbering(const Census& at_cut, const std::vector<Record>& snapshot) {
    for (const ObjectPtr& qp : at_cut.LiveObjects()) {
      if (qp->sends_posted > 0)
        queues_[qp->id] = {qp->sends_posted, qp->sends_posted - qp->sends.size()};
    }
    absl::flat_hash_map<Handle, uint64_t> kept;
    for (const Record& record : snapshot) {
      if (const auto* qp = record.As<CreateQp>()) kept[qp->id] = 0;
      if (const auto* request = record.As<PostSend>()) ++kept[request->qp];
    }
    for (auto& [qp, queue] : queues_) queue.dropped -= kept[qp];
  }

  // Returns false for an event whose request was over before the cut.
  bool Apply(Record& record) {
    if (const auto* qp = record.As<CreateQp>()) queues_.erase(qp->id);
    auto* const event = std::get_if<ModelEvent>(&record.body);
    if (event == nullptr) return true;
    const auto found = queues_.find(event->qp);
    if (found == queues_.end()) return true;
    if (event->request < found->second.first_outstanding) return false;
    event->request -= found->second.dropped;
    return true;
  }

 private:
  struct Queue {
    uint64_t dropped;
    uint64_t first_outstanding;
  };

  absl::flat_hash_map<Handle, Queue> queues_;
};

}  // namespace

void Tail::Write(const Record& record) {
  text_.clear();
  AppendLine(record, text_);
  latest_.push_back({record, text_.size() + 1});
  size_ += latest_.back().size;
  // The last line stays, whatever its size: it may be the error that ended the recording.
  while (size_ > room_ && latest_.size() > 1) Evict();
}

void Tail::Evict() {
  // A line that makes no sense made nothing that a later one could need.
  earlier_.Apply(latest_.front().record).IgnoreError();
  size_ -= latest_.front().size;
  latest_.pop_front();
  if (lines_until_sweep_-- == 0)
    lines_until_sweep_ = std::max(Sweep().size(), kFewestBetweenSweeps);
}

PartSet Tail::Sweep() {
  Parts& parts = earlier_.parts();
  PartSet kept = Closure(parts, earlier_.OpenParts());
  absl::erase_if(parts, [&](const auto& entry) { return !kept.contains(entry.first); });
  FoldConnections(parts);
  return kept;
}

void Tail::Finish() {
  if (latest_.empty()) return;
  std::vector<Record> snapshot = Excerpt(earlier_.parts(), Sweep());
  for (Record& record : snapshot) {
    record.time = latest_.front().record.time;
    next_.Write(record);
  }
  Renumbering renumbering(earlier_.census(), snapshot);
  for (Held& held : latest_) {
    if (renumbering.Apply(held.record)) next_.Write(held.record);
  }
  latest_.clear();
}

}  // namespace fauxnic::trace
