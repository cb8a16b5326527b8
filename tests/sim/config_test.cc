#include "sim/fabric/config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace fauxnic {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

absl::StatusOr<Config> Load(std::string_view text) {
  const auto assignments = ParseToml(text, "f.toml");
  return assignments.ok() ? MakeConfig(*assignments) : assignments.status();
}

std::string ErrorOf(std::string_view text) { return std::string(Load(text).status().message()); }

TEST(Config, DefaultsToOneGenericNicAtItsOwnRate) {
  const Config config = Load("").value();
  EXPECT_EQ(config.nic.name, "generic");
  EXPECT_EQ(config.network.hosts, 1);
  EXPECT_EQ(config.network.link_rate, Rate::Gbps(100));
}

TEST(Config, AProfileYieldsToOtherKeysWhereverItStands) {
  EXPECT_EQ(Load("[nic]\nmtu = 1024\nprofile = 'generic'").value().nic.mtu, 1024);
}

TEST(Config, AFileAsPeopleSaveItEqualsACleanOne) {
  const auto clean =
      EffectiveSettings(Load("[network]\nhosts = 3\nlink_rate = '25Gbps'\n").value());
  for (const char* text : {"\xef\xbb\xbf[network]\r\nhosts = 3\r\nlink_rate = '25Gbps'\r\n",
                           "\n\n[ network ]  \n\thosts\t=\t3 # three\nlink_rate=\"25 Gb/s\"",
                           "network = { link_rate = '25G', hosts = '3' }"}) {
    EXPECT_EQ(EffectiveSettings(Load(text).value()), clean) << text;
  }
}

TEST(Config, ItsEffectiveSettingsGiveItBack) {
  const auto settings = EffectiveSettings(Load("seed = 9\nnetwork.link_delay = '1.5us'").value());
  std::vector<Assignment> again;
  again.reserve(settings.size());
  for (const auto& [key, value] : settings) again.push_back({key, TextOf(value), ""});
  EXPECT_EQ(EffectiveSettings(MakeConfig(again).value()), settings);
}

TEST(Config, AnErrorNamesFileLineAndRemedy) {
  EXPECT_EQ(ErrorOf("[network]\nlink_rat = '1G'"),
            "f.toml:2: unknown key \"network.link_rat\"; did you mean \"network.link_rate\"?");
  EXPECT_THAT(ErrorOf("mtu = 1024"), HasSubstr("did you mean \"nic.mtu\"?"));
  EXPECT_THAT(ErrorOf("[network]\n\nlink_delay = 5"),
              AllOf(HasSubstr("f.toml:3"), HasSubstr("unit")));
  EXPECT_THAT(ErrorOf("network.hosts = 8193"), HasSubstr("from 1 to 8192"));
  EXPECT_THAT(ErrorOf("nic.mtu = 1500"), HasSubstr("256, 512, 1024, 2048, 4096"));
  EXPECT_THAT(ErrorOf("nic.profile = 'genric'"), HasSubstr("genric"));
  EXPECT_THAT(ErrorOf("seed = 1\nnetwork.link_rate = 25Gbps"),
              AllOf(HasSubstr("f.toml:2"), HasSubstr("quotes")));
  EXPECT_THAT(ErrorOf("seed = 1\nseed = 2"), ::testing::Not(HasSubstr("quotes")));
  EXPECT_THAT(ErrorOf("network.hosts = [1, 2]"), HasSubstr("whole number"));
}

TEST(Config, ARuleOfTwoKeysNamesTheLineOfTheOneThatWasGiven) {
  EXPECT_EQ(ErrorOf("[pacing.timely]\nalpha = 0.5\nhigh_rtt = '2us'\nhyper_after = 3"),
            "f.toml:3: pacing.timely.low_rtt: can't be above high_rtt");
}

TEST(Config, AMissingOrEndlessFileIsRefused) {
  EXPECT_THAT(std::string(ReadTomlFile("/nonexistent.toml").status().message()),
              HasSubstr("No such file"));
  EXPECT_THAT(std::string(ReadTomlFile("/").status().message()), HasSubstr("Is a directory"));
  EXPECT_THAT(std::string(ReadTomlFile("/dev/zero").status().message()),
              HasSubstr("limit of 1MiB"));
}

}  // namespace
}  // namespace fauxnic
