#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "traces/tools/cursor.h"
#include "traces/tools/parts.h"

namespace fauxnic::trace {

// It holds the lines up to the error in memory.
inline constexpr uint64_t kMostLinesToReduce = 2'000'000;

// Shrinks a trace to the few operations and objects that still give its first error.
class Reducer {
 public:
  // Whether these lines, of which the last is the error, do what they say.
  using Predicate = std::function<absl::StatusOr<bool>(const std::vector<Record>&)>;

  // The error is the first completion that failed. A flush counts only if no other did.
  static absl::StatusOr<Reducer> Load(const FilePtr& file);

  // They keep their old line numbers.
  std::vector<Record> Lines() const;
  const Header& header() const { return header_; }
  const std::optional<std::string>& warning() const { return warning_; }

  // Afterwards `holds` would be false without any one more operation or object.
  absl::Status Reduce(const Predicate& holds);

 private:
  Reducer() = default;

  PartSet ClosureOf(const std::vector<PartId>& choices) const;
  absl::Status Thin(std::vector<PartId>& list, const Predicate& holds);
  void KeepSpentRegions(const PostSend& request, uint64_t position);

  Header header_;
  std::optional<std::string> warning_;
  Parts parts_;
  std::vector<PartId> essential_;
  std::vector<PartId> operations_;
  std::vector<PartId> objects_;
};

// Whether it is a post or a completion.
bool IsOfAnOperation(const Record& record);

}  // namespace fauxnic::trace
