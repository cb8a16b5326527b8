#include "tests/support/verbs_fixture.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "verbs_shim/channel/client.h"

namespace fauxnic::test {
namespace {

testing::FabricOptions OptionsFor(int hosts, const VerbsTest::Settings& settings) {
  const char* const clock = std::getenv("TEST_CLOCK");
  testing::FabricOptions options = {
      .hosts = hosts, .virtual_time = clock != nullptr && std::string_view(clock) == "virtual"};
  for (const std::string& setting : settings) {
    options.arguments.push_back(setting.starts_with("--") ? setting : "--set=" + setting);
  }
  return options;
}

testing::FabricOptions Captured(const VerbsTest::Settings& settings) {
  testing::FabricOptions options = OptionsFor(2, settings);
  options.arguments.push_back("--pcap=" + VerbsTest::CapturePath());
  return options;
}

}  // namespace

pid_t VerbsTest::FabricPid() {
  channel::Client client;
  Require(client.Open(std::getenv(channel::kSocketVariable), 0) == 0, "connecting");
  return client.fabric_pid();
}

std::string VerbsTest::CapturePath() {
  return ::testing::TempDir() + "fauxnic-capture-" + std::to_string(getpid());
}

VerbsTest::VerbsTest()
    : FabricTest(OptionsFor(3, {"nic.max_qp=1000", "nic.max_cq=900", "nic.max_mr=800",
                                "nic.max_pd=700", "nic.max_ah=600", "nic.max_srq=500"})) {}

VerbsTest::VerbsTest(const Settings& settings) : FabricTest(Captured(settings)) {}

void VerbsTest::RestartWith(const Settings& settings) { Restart(Captured(settings)); }

VerbsTest::~VerbsTest() { unlink(CapturePath().c_str()); }

}  // namespace fauxnic::test
