// Whatever a trace holds, a replay ends with an answer.

#include <array>
#include <cstdlib>
#include <string>
#include <vector>

#include <absl/strings/str_split.h>
#include <gtest/gtest.h>

#include "core/random.h"
#include "sim/runner/trace_run.h"
#include "tests/fuzz/files.h"
#include "tests/support/damage.h"

namespace fauxnic {
namespace {

// Those after the header of a trace that has every kind, and that replays.
std::vector<std::string> GoodLines() {
  const std::string text = fuzz::ContentOf(FUZZ_FOLDER "/seeds/traces/every_kind.jsonl");
  return absl::StrSplit(text.substr(text.find('\n')), '\n', absl::SkipEmpty());
}

absl::StatusOr<std::optional<std::string>> Replay(const std::vector<std::string>& lines) {
  std::string text = R"({"fauxnic_trace":1})";
  for (const std::string& line : lines) (text += '\n') += line;
  return ReplayQuietly(fuzz::FileOf("damaged", text), {.injects_errors = true});
}

TEST(DamagedTraces, TheOriginalReplays) {
  const auto divergence = Replay(GoodLines());
  ASSERT_TRUE(divergence.ok()) << divergence.status();
  EXPECT_EQ(*divergence, std::nullopt);
}

TEST(DamagedTraces, AreRefusedOrReplayed) {
  const char* const asked = std::getenv("DAMAGED_TRACES");
  const uint64_t cases = asked != nullptr ? std::stoull(asked) : 500;
  std::array<uint64_t, 3> outcomes{};
  for (uint64_t seed = 0; seed < cases; ++seed) {
    RandomStream random(seed, "damage");
    std::vector<std::string> lines = GoodLines();
    for (uint64_t changes = 1 + random.Below(4); changes > 0; --changes) {
      const auto line = lines.begin() + random.Below(lines.size());
      const auto other = lines.begin() + random.Below(lines.size());
      switch (random.Below(6)) {
        case 0: lines.erase(line); break;
        case 1: lines.insert(std::max(line, other), std::string(*std::min(line, other))); break;
        case 2:
          lines.insert(other, R"({"op":"destroy","id":)" + std::to_string(random.Below(20)) + "}");
          break;
        default: test::ChangeANumber(*line, random);
      }
    }
    const auto divergence = Replay(lines);
    const std::string said = divergence.ok() ? divergence->value_or("damaged:")
                                             : std::string(divergence.status().message());
    ASSERT_TRUE(said.starts_with("damaged:")) << seed << ": " << said;
    ++outcomes[divergence.ok() ? (divergence->has_value() ? 1 : 2) : 0];
  }
  for (const uint64_t count : outcomes) EXPECT_GT(count, cases / 20);
}

}  // namespace
}  // namespace fauxnic
