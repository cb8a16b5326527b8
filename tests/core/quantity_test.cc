#include "core/quantity.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace fauxnic {
namespace {

using ::testing::HasSubstr;

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

TEST(Quantity, ReadsRatesAsPeopleWriteThem) {
  for (const char* text :
       {"100Gbps", "100 Gb/s", "100gbps", "100G", " 100Gbit/s ", "0.1Tbps", "1e5Mbps"}) {
    EXPECT_EQ(ParseRate(text).value(), Rate::Gbps(100)) << text;
  }
}

TEST(Quantity, ReadsTimesAndSizes) {
  EXPECT_EQ(ParseTime("1.5us").value(), 1500ns);
  EXPECT_EQ(ParseTime("0.001 ms").value(), 1us);
  EXPECT_EQ(ParseTime("2\u00b5s").value(), 2us);
  EXPECT_EQ(ParseTime("2m").value(), 120s);
  EXPECT_EQ(ParseSize("64KiB").value(), 65536);
  EXPECT_EQ(ParseSize("400kB").value(), 400'000);
  EXPECT_EQ(ParseCount("0x10").value(), 16);
}

TEST(Quantity, RefusesWhatIsAmbiguousOrMissingAndSaysWhy) {
  EXPECT_THAT(ErrorOf(ParseRate("100GB")), HasSubstr("bytes or bits"));
  EXPECT_THAT(ErrorOf(ParseRate("12GB/s")), HasSubstr("bytes or bits"));
  EXPECT_THAT(ErrorOf(ParseSize("64Kb")), HasSubstr("bits or bytes"));
  EXPECT_THAT(ErrorOf(ParseTime("30")), HasSubstr("needs a unit"));
  EXPECT_THAT(ErrorOf(ParseTime("1,5us")), HasSubstr("no known unit"));
  EXPECT_THAT(ErrorOf(ParseTime("-1s")), HasSubstr("negative"));
  EXPECT_THAT(ErrorOf(ParseTime("nan s")), HasSubstr("is not a duration"));
  EXPECT_THAT(ErrorOf(ParseTime("9999h")), HasSubstr("too large"));
  EXPECT_THAT(ErrorOf(ParseCount("2.5")), HasSubstr("whole number"));
  EXPECT_THAT(ErrorOf(ParseCount("99999999999999999999")), HasSubstr("too large"));
}

TEST(Quantity, PrintsInTheLargestExactUnit) {
  EXPECT_EQ(FormatTime(1500ns), "1500ns");
  EXPECT_EQ(FormatTime(2ms), "2ms");
  EXPECT_EQ(FormatRate(Rate::Gbps(25)), "25Gbps");
  EXPECT_EQ(FormatSize(1 << 20), "1MiB");
}

TEST(Rate, RoundsATimeUp) {
  EXPECT_EQ(Rate::Gbps(100).TimeFor(125), 10ns);
  EXPECT_EQ(Rate::Gbps(3).TimeFor(1), Time(2667));
}

}  // namespace
}  // namespace fauxnic
