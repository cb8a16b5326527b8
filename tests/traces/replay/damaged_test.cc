// Whatever a trace holds, a replay ends with an answer.

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "core/random.h"
#include "sim/runner/trace_run.h"

namespace fauxnic {
namespace {

// Every kind of line, in a trace that replays.
constexpr auto kLines = std::to_array<const char*>({
    R"({"op":"open","id":1,"gids":["10.0.0.1"]})",
    R"({"op":"alloc_pd","id":2,"context":1})",
    R"({"op":"create_cq","id":3,"context":1})",
    R"({"op":"reg_mr","id":4,"pd":2,"addr":0,"length":65536,"lkey":4,"access":31})",
    R"({"op":"create_srq","id":5,"pd":2})",
    R"({"op":"create_qp","id":6,"type":2,"pd":2,"send_cq":3,"recv_cq":3,"srq":5,"qpn":6})",
    R"({"op":"create_qp","id":7,"type":2,"pd":2,"send_cq":3,"recv_cq":3,"qpn":7})",
    R"({"op":"create_qp","id":8,"type":4,"pd":2,"send_cq":3,"recv_cq":3,"qpn":8})",
    R"({"op":"open_xrcd","id":9,"context":1,"inode":1})",
    R"({"op":"create_srq","id":10,"pd":2,"xrcd":9,"cq":3,"srqn":1})",
    R"({"op":"create_qp","id":11,"type":10,"xrcd":9,"qpn":11})",
    R"({"op":"create_qp","id":12,"type":9,"pd":2,"send_cq":3,"qpn":12})",
    R"({"op":"open_qp","id":13,"xrcd":9,"qpn":11})",
    R"({"op":"alloc_mw","id":14,"pd":2,"type":2,"rkey":512})",
    R"({"op":"create_ah","id":15,"pd":2,"dgid":"239.0.0.1"})",
    R"({"op":"modify_qp","qp":6,"state":3,"dgid":"10.0.0.1","dest_qpn":7,"mtu":1024,"rnr_retry":1})",
    R"({"op":"modify_qp","qp":7,"state":3,"dgid":"10.0.0.1","dest_qpn":6,"mtu":1024,"rnr_retry":1})",
    R"({"op":"modify_qp","qp":8,"state":3,"qkey":1,"rate_limit":1000000})",
    R"({"op":"modify_qp","qp":13,"state":2,"dgid":"10.0.0.1","dest_qpn":12})",
    R"({"op":"modify_qp","qp":12,"state":3,"dgid":"10.0.0.1","dest_qpn":11,"rnr_retry":1})",
    R"({"op":"attach_mcast","qp":8,"gid":"239.0.0.1"})",
    R"({"op":"post_recv","srq":5,"sges":[[0,4096,4]]})",
    R"({"op":"post_recv","srq":10,"sges":[[0,4096,4]]})",
    R"({"op":"post_recv","qp":8,"sges":[[0,4096,4]]})",
    R"({"op":"post_send","qp":6,"opcode":8,"flags":2,"sges":[[0,4096,4]],"rkey":513,"mw_access":6})",
    R"({"op":"completion","qp":6,"thread":1})",
    R"({"t":1,"op":"post_send","qp":7,"opcode":4,"sges":[[0,3000,4]],"rkey":513,"more":true})",
    R"({"op":"post_send","qp":7,"opcode":9,"flags":2,"sges":[[0,3000,4]],"rkey":513})",
    R"({"op":"post_send","qp":8,"opcode":2,"flags":8,"sges":[[0,8,0]],"ah":15,"remote_qkey":1})",
    R"({"op":"post_send","qp":12,"opcode":2,"sges":[[0,3000,4]],"remote_srqn":1})",
    R"({"op":"completion","qp":6,"opcode":128,"byte_len":3000})",
    R"({"op":"completion","qp":8,"opcode":128,"byte_len":48,"src_qp":8,"proc":0})",
    R"({"op":"completion","qp":11,"cq":3,"opcode":128,"status":0})",
    R"({"op":"completion","qp":7,"status":0})",
    R"({"op":"create_qp","id":16,"type":65536,"pd":2,"send_cq":3,"recv_cq":3,"qpn":1,"traits":16})",
    R"({"op":"create_qp","id":17,"type":65537,"pd":2,"send_cq":3,"qpn":2,"traits":2})",
    R"({"op":"create_qp","id":18,"type":65538,"pd":2,"recv_cq":3,"srq":5,"qpn":3})",
    R"({"op":"create_ah","id":19,"pd":2,"dgid":"10.0.0.1"})",
    R"({"op":"modify_qp","qp":16,"state":3,"rnr_retry":1,"timeout":9})",
    R"({"op":"modify_qp","qp":17,"state":3,"rnr_retry":1})",
    R"({"op":"post_recv","srq":5,"sges":[[0,9000,4]]})",
    R"({"op":"post_send","qp":16,"opcode":2,"flags":2,"sges":[[0,9000,4]],"ah":19,"remote_qpn":3})",
    R"({"op":"post_send","qp":17,"opcode":4,"sges":[[0,9000,4]],"ah":19,"remote_qpn":1,"rkey":4})",
    R"({"op":"completion","qp":18,"opcode":128,"byte_len":9000,"src_qp":1})",
    R"({"op":"completion","qp":16,"status":0})",
    R"({"op":"modify_qp","qp":18,"state":6})",
    R"({"op":"modify_qp","qp":16,"state":6})",
    R"({"op":"rereg_mr","mr":4,"pd":2,"length":8192,"lkey":5})",
    R"({"op":"modify_qp","qp":7,"state":6})",
    R"({"op":"modify_qp","qp":7,"state":0})",
    R"({"op":"destroy","id":10})",
    R"({"op":"destroy","id":4})",
    R"({"op":"destroy","id":1})",
});

absl::StatusOr<std::optional<std::string>> Replay(const std::vector<std::string>& lines) {
  std::string text = R"({"fauxnic_trace":1})";
  for (const std::string& line : lines) (text += '\n') += line;
  const auto file = trace::File::Temporary("damaged").value();
  EXPECT_EQ(write(file->fd(), text.data(), text.size()), std::ssize(text));
  return ReplayQuietly(file, {.injects_errors = true});
}

void ChangeANumber(std::string& line, RandomStream& random) {
  constexpr auto kExtremes =
      std::to_array<uint64_t>({4096, 1 << 24, UINT32_MAX, uint64_t{1} << 40, UINT64_MAX});
  size_t start = line.find_first_of("0123456789", random.Below(line.size()));
  if (start == std::string::npos) return;
  start = line.find_last_not_of("0123456789", start) + 1;
  const uint64_t number =
      random.Chance(0.8) ? random.Below(20) : kExtremes[random.Below(kExtremes.size())];
  line.replace(start, line.find_first_not_of("0123456789", start) - start, std::to_string(number));
}

TEST(DamagedTraces, TheOriginalReplays) {
  const auto divergence = Replay({kLines.begin(), kLines.end()});
  ASSERT_TRUE(divergence.ok()) << divergence.status();
  EXPECT_EQ(*divergence, std::nullopt);
}

TEST(DamagedTraces, AreRefusedOrReplayed) {
  const char* const asked = std::getenv("DAMAGED_TRACES");
  const uint64_t cases = asked != nullptr ? std::stoull(asked) : 500;
  std::array<uint64_t, 3> outcomes{};
  for (uint64_t seed = 0; seed < cases; ++seed) {
    RandomStream random(seed, "damage");
    std::vector<std::string> lines(kLines.begin(), kLines.end());
    for (uint64_t changes = 1 + random.Below(4); changes > 0; --changes) {
      const auto line = lines.begin() + random.Below(lines.size());
      const auto other = lines.begin() + random.Below(lines.size());
      switch (random.Below(6)) {
        case 0: lines.erase(line); break;
        case 1: lines.insert(std::max(line, other), std::string(*std::min(line, other))); break;
        case 2:
          lines.insert(other, R"({"op":"destroy","id":)" + std::to_string(random.Below(20)) + "}");
          break;
        default: ChangeANumber(*line, random);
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
