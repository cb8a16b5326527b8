#include "traces/tools/reducer.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "traces/tools/linker.h"

namespace fauxnic::trace {
namespace {

// A replay passes over these.
bool IsInert(const Record& record) {
  return record.error != 0 || record.As<ModelEvent>() != nullptr;
}

// Gives its line.
absl::StatusOr<uint64_t> FindError(const std::string& name, Cursor& cursor) {
  uint64_t failure = 0;
  uint64_t flush = 0;
  FAUXNIC_RETURN_IF_ERROR(cursor.ForEach([&] {
    const auto* completion = cursor.record().As<Completion>();
    if (completion == nullptr || !cursor.meaning().subject) return;
    uint64_t& first = completion->status == IBV_WC_WR_FLUSH_ERR ? flush : failure;
    if (completion->status != IBV_WC_SUCCESS && first == 0) first = cursor.record().line;
  }));
  if (failure != 0 || flush != 0) return failure != 0 ? failure : flush;
  return absl::InvalidArgumentError(name + ": no completion failed, so there is no error to keep");
}

}  // namespace

bool IsOfAnOperation(const Record& record) {
  return record.As<PostSend>() != nullptr || record.As<PostRecv>() != nullptr ||
         record.As<Completion>() != nullptr;
}

absl::StatusOr<Reducer> Reducer::Load(const FilePtr& file) {
  FAUXNIC_ASSIGN_OR_RETURN(Cursor cursor, Cursor::Open(file));
  FAUXNIC_ASSIGN_OR_RETURN(const uint64_t error_line, FindError(file->name(), cursor));
  Reducer reducer;
  reducer.header_ = cursor.header();
  reducer.warning_ = cursor.warning();

  // Nothing after the error can have caused it.
  FAUXNIC_ASSIGN_OR_RETURN(const auto reader, Reader::Open(file));
  Linker linker;
  PartId last = kNoPart;
  uint64_t held = 0;
  for (Record record; record.line < error_line;) {
    FAUXNIC_ASSIGN_OR_RETURN(const bool more, reader->Next(record));
    if (!more) return absl::DataLossError(file->name() + " changed while it was read");
    if (IsInert(record)) continue;
    if (++held > kMostLinesToReduce) {
      return absl::InvalidArgumentError(
          absl::StrCat(file->name(), ":", error_line, ": the limit is ", kMostLinesToReduce,
                       " lines up to the error; record it with --keep SIZE --stop-on error"));
    }
    FAUXNIC_ASSIGN_OR_RETURN(last, linker.Apply(record));
    if (last != held) continue;
    const bool is_of_traffic =
        IsOfAnOperation(record) || record.As<ArmCq>() != nullptr || record.As<CqEvent>() != nullptr;
    (is_of_traffic ? reducer.operations_ : reducer.objects_).push_back(last);
  }
  linker.Finish();
  reducer.parts_ = std::move(linker.parts());
  reducer.essential_ = {last};
  if (const auto* request = reducer.parts_[last].StartsWith<PostSend>()) {
    reducer.KeepSpentRegions(*request, last);
  }
  return reducer;
}

// The request would fail as well with a key that never was, but these lines say why it did.
void Reducer::KeepSpentRegions(const PostSend& request, uint64_t position) {
  PartId latest = kNoPart;
  for (const PartId id : objects_) {
    const Part& part = parts_[id];
    const auto* region = part.StartsWith<RegMr>();
    if (region == nullptr || part.lines.size() == 1 || part.lines.back().position > position)
      continue;
    if ((request.reaches_memory() && request.rkey == region->rkey.value_or(region->lkey)) ||
        std::ranges::count(request.segments, region->lkey, &Segment::key) > 0) {
      latest = id;
    }
  }
  essential_.push_back(latest);
}

PartSet Reducer::ClosureOf(const std::vector<PartId>& choices) const {
  std::vector<PartId> roots = choices;
  for (const auto* list : {&essential_, &operations_, &objects_}) {
    roots.insert(roots.end(), list->begin(), list->end());
  }
  return Closure(parts_, std::move(roots));
}

std::vector<Record> Reducer::Lines() const { return Excerpt(parts_, ClosureOf({})); }

absl::Status Reducer::Reduce(const Predicate& holds) {
  FAUXNIC_RETURN_IF_ERROR(Thin(operations_, holds));
  return Thin(objects_, holds);
}

// Delta debugging: it tries without all of them, then without each half, and so on down to each
// one. Dropping one may free another, so that last round is repeated until it drops none.
absl::Status Reducer::Thin(std::vector<PartId>& list, const Predicate& holds) {
  size_t parts_kept = ClosureOf({}).size();
  std::vector<PartId> choices = std::exchange(list, {});
  for (size_t run = choices.size(); run > 0;) {
    const size_t parts_before = parts_kept;
    for (size_t start = 0; start < choices.size();) {
      std::vector<PartId> fewer = choices;
      fewer.erase(fewer.begin() + start, fewer.begin() + std::min(start + run, fewer.size()));
      const PartSet closure = ClosureOf(fewer);
      // If the rest need them all, there is nothing new to try.
      FAUXNIC_ASSIGN_OR_RETURN(const bool still_holds, closure.size() == parts_kept
                                                           ? true
                                                           : holds(Excerpt(parts_, closure)));
      if (still_holds) {
        choices = std::move(fewer);
        parts_kept = closure.size();
      } else {
        start += run;
      }
    }
    if (run == 1 && parts_kept == parts_before) break;
    run = std::min((run + 1) / 2, choices.size());
  }
  list = std::move(choices);
  return absl::OkStatus();
}

}  // namespace fauxnic::trace
