// The shortcut past the parser must change nothing.

#include "traces/scanner.h"

#include <array>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "traces/line_source.h"
#include "traces/parser.h"
#include "traces/writer.h"

namespace fauxnic::trace {
namespace {

// Between them they have each kind of value, at its limits.
constexpr auto kWritten = std::to_array<std::string_view>({
    R"({"t":4320000000000000,"op":"post_send","proc":4294967295,"thread":1,"errno":"ENOMEM",)"
    R"("qp":1,"wr_id":"0xffffffffffffffff","opcode":"RDMA_WRITE_WITH_IMM",)"
    R"("flags":["SIGNALED",32],"sges":[["0x7f0000001000",8,293],[0,4294967295,0]],)"
    R"("remote_addr":"0x1a0000000","rkey":360,"more":true,"imm":7,"ah":9999999999999999999})",
    R"({"t":0,"op":"post_send","qp":5,"opcode":77})",
    R"({"t":12,"op":"post_recv","srq":4,"wr_id":3,"sges":[[4096,64,1]]})",
    R"({"t":9742,"op":"completion","qp":5,"cq":3,"status":"REM_OP_ERR","opcode":"RECV",)"
    R"("byte_len":0,"waited":10,"imm":0,"src_qp":17,"vendor_err":129})",
    R"({"t":1,"op":"model","event":"doorbell","qp":5,"psn":7,"takes":20,"wire":3})",
    R"({"t":1,"op":"arm_cq","cq":1,"solicited_only":true})",
    R"({"t":1,"op":"cq_event","cq":1})",
});

class ScannerTest : public testing::Test {
 protected:
  // Returns whether the line is scanned. `next` is what lies behind it in the buffer.
  bool Compare(const std::string& line, const std::string& next = "") {
    const std::string buffer = line + next + std::string(LineSource::kPadding, '0');
    const std::string_view text(buffer.data(), line.size());
    Record parsed = {.time = 5ns, .process = 6, .thread = 7, .error = 8};
    Record scanned = parsed;
    if (!ScanAsWritten(text, scanned)) {
      EXPECT_EQ(scanned.time, parsed.time) << line;
      return false;
    }
    EXPECT_EQ(parser_.Parse(text, parsed), Parser::Result::kParsed) << line;
    EXPECT_EQ(LineOf(scanned), LineOf(parsed)) << line;
    return true;
  }

  Parser parser_;
};

TEST_F(ScannerTest, TakesWhatTheWriterWrites) {
  for (const std::string_view line : kWritten) {
    const std::string buffer = std::string(line) + std::string(LineSource::kPadding, ' ');
    Record record;
    ASSERT_EQ(parser_.Parse({buffer.data(), line.size()}, record), Parser::Result::kParsed)
        << parser_.complaint();
    EXPECT_TRUE(Compare(LineOf(record))) << line;
  }
  EXPECT_TRUE(Compare(R"({"op":"cq_event","cq":1})"));
}

TEST_F(ScannerTest, AgreesWithTheParserAfterAnyChangeOfOneCharacter) {
  constexpr std::string_view kLetters = "0129afgAFxe.-+\"\\,:[]{} \t";
  int scanned = 0;
  for (const std::string_view original : kWritten) {
    for (size_t at = 0; at < original.size(); ++at) {
      scanned += Compare(std::string(original).erase(at, 1)) ? 1 : 0;
      for (const char letter : kLetters) {
        scanned += Compare(std::string(original).insert(at, 1, letter)) ? 1 : 0;
        scanned += Compare(std::string(original).replace(at, 1, 1, letter)) ? 1 : 0;
      }
    }
  }
  EXPECT_GT(scanned, 1000);
}

TEST_F(ScannerTest, DoesNotFinishALineWithWhatLiesBehindIt) {
  for (const std::string_view line : kWritten) {
    for (size_t cut = 0; cut < line.size(); ++cut) {
      EXPECT_FALSE(Compare(std::string(line.substr(0, cut)), std::string(line.substr(cut))));
    }
  }
}

TEST_F(ScannerTest, LeavesOtherMistakesToTheParser) {
  std::string segments = "[0,0,0]";
  for (size_t i = 1; i < kMaxSegments; ++i) segments += ",[0,0,0]";
  EXPECT_TRUE(Compare(R"({"op":"post_recv","sges":[)" + segments + "]}"));
  EXPECT_FALSE(Compare(R"({"op":"post_recv","sges":[[0,0,0],)" + segments + "]}"));
  EXPECT_FALSE(Compare(R"({"op":"post_send","qp":1})"));
  EXPECT_FALSE(Compare(R"({"op":"cq_event","cq":1,"cq":1})"));
}

}  // namespace
}  // namespace fauxnic::trace
