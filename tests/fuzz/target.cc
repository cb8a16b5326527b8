#include "tests/fuzz/target.h"

#include <algorithm>
#include <stdexcept>

namespace fauxnic::fuzz {

void Check(bool holds, std::string_view otherwise) {
  if (!holds) throw std::logic_error(std::string(otherwise));
}

void CheckOk(const absl::Status& status, std::string_view what) {
  if (!status.ok()) Check(false, std::string(what) + ": " + status.ToString());
}

void CheckSame(std::string_view one, std::string_view other, std::string_view what) {
  if (one == other) return;
  Check(false, std::string(what).append(":\n").append(one).append("\n").append(other));
}

Fate CheckRefusal(const absl::Status& status, const std::vector<std::string_view>& origins) {
  const std::string message(status.message());
  Check(std::ranges::any_of(origins,
                            [&](std::string_view origin) {
                              return message.find(origin) != std::string::npos &&
                                     message.size() > origin.size() + 8;
                            }),
        "a refusal doesn't say where and why: " + message);
  return Fate::kRefused;
}

}  // namespace fauxnic::fuzz
