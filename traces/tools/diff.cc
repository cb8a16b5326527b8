#include "traces/tools/diff.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <tuple>

#include <absl/hash/hash.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "core/status_macros.h"
#include "traces/tools/essence.h"

namespace fauxnic::trace {
namespace {

constexpr size_t kMostShown = 10;

// A queue's lines of one kind come in the same order in every run.
enum class Strand : uint8_t { kSetup, kRequests, kSendCompletions, kReceives, kReceiveCompletions };
constexpr std::array kStrandNames = {"setup line", "request", "send completion", "receive",
                                     "receive completion"};

struct StrandId {
  auto operator<=>(const StrandId&) const = default;

  uint64_t queue = 0;  // Its serial number.
  Strand strand = Strand::kSetup;
  uint32_t sender = 0;  // Of datagrams, since several senders' may interleave in any way.
};

std::optional<StrandId> StrandOf(const Cursor& cursor) {
  const Record& record = cursor.record();
  const Meaning& meaning = cursor.meaning();
  if (!meaning.subject) return std::nullopt;
  const uint64_t queue = meaning.subject->serial;
  if (record.As<PostSend>() != nullptr) return StrandId{queue, Strand::kRequests};
  if (record.As<PostRecv>() != nullptr) return StrandId{queue, Strand::kReceives};
  if (const auto* completion = record.As<Completion>()) {
    if (!meaning.receive) return StrandId{queue, Strand::kSendCompletions};
    const bool is_datagram = meaning.subject->is_connectionless();
    return StrandId{queue, Strand::kReceiveCompletions,
                    is_datagram ? completion->src_qp.value_or(0) : 0};
  }
  const bool is_setup = record.As<CreateQp>() != nullptr || record.As<ModifyQp>() != nullptr ||
                        record.As<CreateSrq>() != nullptr || record.As<ModifySrq>() != nullptr;
  return is_setup ? std::optional(StrandId{queue, Strand::kSetup}) : std::nullopt;
}

// A trace, a process, a queue or a strand.
struct Node {
  std::string name;
  std::string sort;      // Only nodes of one sort are compared.
  std::string likeness;  // Among those that differ, the ones that share this are preferred.
  StrandId strand;
  uint64_t lines = 0;
  size_t digest = 0;
  std::deque<Node> children;  // In the order of their first lines.
};

// The order of a node's children doesn't count, since threads and processes race to start.
void Seal(Node& node) {
  for (Node& child : node.children) {
    Seal(child);
    node.digest += absl::Hash<std::pair<std::string, size_t>>()({child.sort, child.digest});
  }
}

absl::StatusOr<Node> Outline(const FilePtr& file, Findings& findings) {
  FAUXNIC_ASSIGN_OR_RETURN(Cursor cursor, Cursor::Open(file));
  Node trace;
  std::map<uint32_t, Node*> processes;
  std::map<uint64_t, Node*> queues;
  std::map<StrandId, Node*> strands;
  const auto add_queue = [&](const Object& object) {
    Node*& process = processes[object.origin.process];
    if (process == nullptr) {
      const auto& context = cursor.census().Find(object.context)->made<Open>();
      process = &trace.children.emplace_back();
      process->likeness = context.program + NameOf(AddressOf(context));
    }
    Node& queue = process->children.emplace_back();
    queue.sort = object.kind == Kind::kSrq ? "SRQ" : "QP";
    queue.likeness = kQpTypes.Spell(object.type);
    queue.name = absl::StrFormat("%s %d of proc %d", object.kind == Kind::kSrq ? "srq" : "qp",
                                 object.id, object.origin.process);
    return &queue;
  };
  FAUXNIC_RETURN_IF_ERROR(cursor.ForEach([&] {
    const std::optional<StrandId> id = StrandOf(cursor);
    if (!id) return;
    Node*& strand = strands[*id];
    if (strand == nullptr) {
      Node*& queue = queues[id->queue];
      if (queue == nullptr) queue = add_queue(*cursor.meaning().subject);
      strand = &queue->children.emplace_back();
      strand->name = queue->name;
      strand->sort = kStrandNames[static_cast<size_t>(id->strand)];
      strand->strand = *id;
    }
    ++strand->lines;
    strand->digest =
        absl::Hash<std::pair<size_t, std::string>>()({strand->digest, EssenceOf(cursor.record())});
  }));
  findings.Warn(cursor.warning());
  Seal(trace);
  return trace;
}

// One of the two may be missing.
using Pair = std::array<const Node*, 2>;

// Moves the nodes that have equal keys from the two lists into pairs, in their order.
void PairBy(auto key, std::array<std::vector<const Node*>, 2>& sides, std::vector<Pair>& pairs) {
  std::multimap<decltype(key(Node())), const Node**> others;
  for (const Node*& other : sides[1]) others.emplace(key(*other), &other);
  for (const Node*& one : sides[0]) {
    const auto found = others.lower_bound(key(*one));
    if (found == others.end() || found->first != key(*one)) continue;
    pairs.push_back({std::exchange(one, nullptr), std::exchange(*found->second, nullptr)});
    others.erase(found);
  }
  for (std::vector<const Node*>& side : sides) std::erase(side, nullptr);
}

// Finds the strands that differ. A queue that only one trace has is told by its setup.
void Compare(const Pair& pair, std::vector<Pair>& differing) {
  const Node& either = *(pair[0] != nullptr ? pair[0] : pair[1]);
  if (either.children.empty()) {
    if (!either.name.empty()) differing.push_back(pair);
    return;
  }
  std::array<std::vector<const Node*>, 2> sides;
  for (size_t side = 0; side < 2; ++side) {
    if (pair[side] == nullptr) continue;
    for (const Node& child : pair[side]->children) sides[side].push_back(&child);
    if (pair[1 - side] == nullptr && !either.name.empty()) sides[side].resize(1);
  }
  std::vector<Pair> equal;
  std::vector<Pair> unequal;
  PairBy([](const Node& node) { return std::pair(node.sort, node.digest); }, sides, equal);
  PairBy([](const Node& node) { return std::pair(node.sort, node.likeness); }, sides, unequal);
  PairBy([](const Node& node) { return node.sort; }, sides, unequal);
  for (const Node* one : sides[0]) unequal.push_back({one, nullptr});
  for (const Node* other : sides[1]) unequal.push_back({nullptr, other});
  for (const Pair& children : unequal) Compare(children, differing);
}

// Takes the lines of two strands that differ, and holds only those that one is ahead by.
class Comparison {
 public:
  explicit Comparison(const Pair& strands) : strands_(strands) {}

  void Add(size_t side, const Record& record) {
    const Node* const other = strands_[1 - side];
    const bool is_beyond_other =
        matched_ + ahead_[side].size() > (other != nullptr ? other->lines : 0);
    if (is_beyond_other || (!ahead_[0].empty() && !ahead_[1].empty())) return;
    ahead_[side].push_back({record.line, EssenceOf(record)});
    if (ahead_[1 - side].empty() || ahead_[0].front().essence != ahead_[1].front().essence) return;
    for (std::deque<Line>& lines : ahead_) lines.pop_front();
    ++matched_;
  }

  // Of the first difference: in the first trace, unless only the second has it.
  uint64_t line() const {
    const std::deque<Line>& lines = ahead_[ahead_[0].empty() ? 1 : 0];
    return lines.empty() ? 0 : lines.front().number;
  }

  std::string Text(const std::array<FilePtr, 2>& files) const {
    const Node& either = *(strands_[0] != nullptr ? strands_[0] : strands_[1]);
    std::string text = absl::StrCat(either.sort, " ", matched_ + 1, " of ", either.name);
    if (strands_[1] != nullptr && strands_[1]->name != either.name) {
      absl::StrAppend(&text, ", which is ", strands_[1]->name, " in the second");
    }
    for (size_t side = 0; side < 2; ++side) {
      const std::deque<Line>& lines = ahead_[side];
      absl::StrAppend(&text, side == 0 ? "\n< " : "\n> ", Printable(files[side]->name()),
                      lines.empty()
                          ? " has none"
                          : absl::StrCat(":", lines.front().number, ": ", lines.front().essence));
    }
    return text + "\n";
  }

 private:
  struct Line {
    uint64_t number;
    std::string essence;
  };

  Pair strands_;
  uint64_t matched_ = 0;
  std::array<std::deque<Line>, 2> ahead_;
};

// The two are read in step, so that neither is far ahead on any strand.
absl::StatusOr<std::vector<Comparison>> FindDifferences(const std::array<FilePtr, 2>& files,
                                                        const std::vector<Pair>& differing) {
  std::vector<Comparison> comparisons(differing.begin(), differing.end());
  std::map<std::pair<size_t, StrandId>, Comparison*> by_strand;
  std::vector<Cursor> cursors;
  for (size_t side = 0; side < 2; ++side) {
    FAUXNIC_ASSIGN_OR_RETURN(Cursor cursor, Cursor::Open(files[side]));
    cursors.push_back(std::move(cursor));
    for (size_t i = 0; i < differing.size(); ++i) {
      if (const Node* strand = differing[i][side])
        by_strand[{side, strand->strand}] = &comparisons[i];
    }
  }
  std::array<bool, 2> more = {true, true};
  for (size_t side = 0; more[0] || more[1]; side = 1 - side) {
    if (!more[side]) continue;
    FAUXNIC_ASSIGN_OR_RETURN(more[side], cursors[side].Next());
    const std::optional<StrandId> id = more[side] ? StrandOf(cursors[side]) : std::nullopt;
    const auto found = id ? by_strand.find({side, *id}) : by_strand.end();
    if (found != by_strand.end()) found->second->Add(side, cursors[side].record());
  }
  return comparisons;
}

}  // namespace

absl::StatusOr<Findings> Diff(const FilePtr& one, const FilePtr& other) {
  Findings findings;
  FAUXNIC_ASSIGN_OR_RETURN(const Node first, Outline(one, findings));
  FAUXNIC_ASSIGN_OR_RETURN(const Node second, Outline(other, findings));
  std::vector<Pair> differing;
  Compare({first.children.empty() ? nullptr : &first, &second}, differing);
  if (differing.empty()) return findings;

  FAUXNIC_ASSIGN_OR_RETURN(std::vector<Comparison> found, FindDifferences({one, other}, differing));
  std::ranges::sort(found, {}, &Comparison::line);
  const size_t shown = std::min(found.size(), kMostShown);
  for (size_t i = 0; i < shown; ++i) findings.text += found[i].Text({one, other});
  if (found.size() > shown)
    absl::StrAppend(&findings.text, "and ", found.size() - shown, " more\n");
  return findings;
}

}  // namespace fauxnic::trace
