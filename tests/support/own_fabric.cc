#include "tests/support/own_fabric.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <thread>

#include <gtest/gtest.h>
#include <pcap/pcap.h>

#include "tests/support/child_process.h"

namespace fauxnic::test {
namespace {

constexpr const char* kCaptureVariable = "FAUXNIC_TEST_CAPTURE";

// Of a frame with IPv4.
constexpr size_t kLastByteOfSource = 29;
constexpr size_t kOpcode = 42;
constexpr size_t kDestinationQp = 47;
constexpr uint8_t kAcknowledge = 17;
constexpr uint32_t kPreambleChecksumAndGap = 24;

Departures ReadCapture(uint8_t last_byte_of_source, uint32_t destination_qp) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, void (*)(pcap_t*)> file(
      pcap_open_offline_with_tstamp_precision(std::getenv(kCaptureVariable),
                                              PCAP_TSTAMP_PRECISION_NANO, error.data()),
      pcap_close);
  Departures found;
  pcap_pkthdr* header = nullptr;
  const uint8_t* frame = nullptr;
  for (time_t origin = 0; file && pcap_next_ex(file.get(), &header, &frame) == 1;) {
    if (origin == 0) origin = header->ts.tv_sec;
    const uint8_t* const qp = frame + kDestinationQp;
    if (frame[kLastByteOfSource] == last_byte_of_source && frame[kOpcode] != kAcknowledge &&
        static_cast<uint32_t>(qp[0] << 16 | qp[1] << 8 | qp[2]) == destination_qp) {
      found.push_back({.seconds = (header->ts.tv_sec - origin) + (header->ts.tv_usec * 1e-9),
                       .wire_bytes = header->len + kPreambleChecksumAndGap});
    }
  }
  return found;
}

}  // namespace

bool RanOnOwnFabric(const std::vector<std::string>& settings) {
  if (std::getenv(kCaptureVariable) != nullptr) return false;
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::string capture = testing::TempDir() + "fauxnic-capture-XXXXXX";
  Require(close(mkstemp(capture.data())) == 0, "making a file");

  std::vector<std::string> words = {FAUXNIC_PROGRAM, "run", "--hosts=2", "--pcap=" + capture};
  for (const std::string& setting : settings) words.push_back("--set=" + setting);
  words.insert(words.end(),
               {"--", std::filesystem::read_symlink("/proc/self/exe"), "--gtest_brief=1",
                std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name()});
  ChildProcess again([&](ChildProcess&) {
    std::vector<char*> command(words.size() + 1);
    std::ranges::transform(words, command.begin(), [](std::string& word) { return word.data(); });
    setenv(kCaptureVariable, capture.c_str(), 1);
    unsetenv("FAUXNIC_HOST");
    unsetenv("LD_PRELOAD");
    Require(execv(command[0], command.data()) == 0, "starting fauxnic");
  });
  EXPECT_EQ(again.Wait(), 0);
  std::filesystem::remove(capture);
  return true;
}

void PostAtOnce(const Peer& peer, ibv_wr_opcode opcode, size_t count, uint32_t length) {
  ibv_sge segment = peer.At(0, length);
  std::vector<ibv_send_wr> requests(count, peer.Request(opcode));
  for (size_t i = 0; i < count; ++i) {
    requests[i].sg_list = &segment;
    requests[i].num_sge = 1;
    requests[i].next = i + 1 < count ? &requests[i + 1] : nullptr;
  }
  ibv_send_wr* bad = nullptr;
  Require(ibv_post_send(peer.qp.get(), requests.data(), &bad) == 0, "posting");
}

Departures DeparturesOf(const Peer& sender, size_t count) {
  for (int tries = 0; tries < 3000; ++tries) {
    Departures found = ReadCapture(sender.card().gid.raw[15], sender.remote.qp);
    if (found.size() >= count) {
      EXPECT_EQ(found.size(), count) << "some were sent again";
      return found;
    }
    std::this_thread::sleep_for(20ms);
  }
  throw std::runtime_error("the capture lacks packets");
}

double RateBetween(const Departures& packets, size_t first, size_t last) {
  double bits = 0;
  for (size_t i = first; i < last; ++i) bits += 8 * packets.at(i).wire_bytes;
  return bits / (packets.at(last).seconds - packets.at(first).seconds);
}

double SteadyRate(const Departures& packets) {
  return RateBetween(packets, packets.size() / 2, packets.size() - 1);
}

}  // namespace fauxnic::test
