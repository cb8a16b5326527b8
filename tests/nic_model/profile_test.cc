#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "nic_model/profile_files.h"
#include "tests/support/scenario_files.h"

namespace fauxnic {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Profiles : public ScenarioFiles {
 protected:
  static constexpr const char* kFlow = "[[flow]]\nsrc=0\ndst=1\nsize='1B'\n";

  Config ConfigWith(const std::string& profile) {
    return Load("nic.profile = '" + profile + "'\n" + kFlow).config;
  }
  std::string ErrorWith(const std::string& text) {
    Write("p.toml", text);
    return ErrorOf(std::string("nic.profile = 'p.toml'\n") + kFlow);
  }
};

TEST_F(Profiles, EachGivesTheDefaultPortRate) {
  EXPECT_THAT(BuiltInProfileNames(), ElementsAre("generic", "ideal", "cx3-40g", "cx5-100g",
                                                 "cx6-200g", "mlx5", "efa", "ub"));
  EXPECT_EQ(ConfigWith("cx3-40g").network.link_rate, Rate::Gbps(40));
  EXPECT_EQ(ConfigWith("cx5-100g").network.link_rate, Rate::Gbps(100));
  EXPECT_EQ(ConfigWith("cx6-200g").network.link_rate, Rate::Gbps(200));
}

TEST_F(Profiles, AFileExtendsABuiltInOneOrAnotherFile) {
  Write("base.toml", "extends = 'cx6-200g'\n[pcie]\nlanes = 8\n");
  Write("mine.toml",
        "\xef\xbb\xbf"
        "extends = 'base.toml'\r\nport_rate = '400 Gb/s'\r\n");
  const Config config = ConfigWith("mine.toml");
  EXPECT_EQ(config.network.link_rate, Rate::Gbps(400));
  EXPECT_EQ(config.nic.pcie.lanes, 8);
  EXPECT_EQ(config.nic.host.doorbell, ConfigWith("cx6-200g").nic.host.doorbell);
  EXPECT_EQ(config.nic.files.size(), 2);
}

TEST_F(Profiles, WhatIsShownLoadsAsTheSameProfile) {
  for (const std::string& name : BuiltInProfileNames()) {
    const std::string shown = ShowProfile({"", name, ""}).value();
    EXPECT_EQ(ShowProfile({"", Write("copy.toml", shown), ""}).value(), shown);
    Config copy = ConfigWith("copy.toml");
    copy.nic.name = name;
    EXPECT_EQ(EffectiveSettings(copy), EffectiveSettings(ConfigWith(name)));
  }
}

TEST_F(Profiles, ABadFileIsRefusedWithItsLine) {
  EXPECT_THAT(ErrorWith("[pcie]\nlane = 8"), AllOf(HasSubstr("p.toml:2"), HasSubstr("pcie.lanes")));
  EXPECT_THAT(ErrorWith("\nclock = 500"), AllOf(HasSubstr("p.toml:2"), HasSubstr("unit")));
  EXPECT_THAT(ErrorWith("extends = 'cx5'"), AllOf(HasSubstr("p.toml:1"), HasSubstr("cx5-100g")));
  EXPECT_THAT(ErrorWith("extends = 'no.toml'"),
              AllOf(HasSubstr("p.toml:1"), HasSubstr("No such file")));
  EXPECT_THAT(ErrorWith("extends = 'p.toml'"), HasSubstr("circle"));
  EXPECT_THAT(ErrorWith("format = 2\nnew_key = 1"), HasSubstr("only format 1"));
}

}  // namespace
}  // namespace fauxnic
