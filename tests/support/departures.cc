#include "tests/support/departures.h"

#include <array>
#include <memory>
#include <stdexcept>
#include <thread>

#include <gtest/gtest.h>
#include <pcap/pcap.h>

#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

// Of a frame with IPv4.
constexpr size_t kLastByteOfSource = 29;
constexpr size_t kOpcode = 42;
constexpr size_t kDestinationQp = 47;
constexpr uint8_t kAcknowledge = 17;
constexpr uint32_t kPreambleChecksumAndGap = 24;

Departures ReadCapture(uint8_t last_byte_of_source, uint32_t destination_qp) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, void (*)(pcap_t*)> file(
      pcap_open_offline_with_tstamp_precision(VerbsTest::CapturePath().c_str(),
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
