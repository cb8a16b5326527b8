#include "transport/roce_codec.h"

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>
#include <pcap/pcap.h>

#include "transport/opcode.h"
#include "transport/syndrome.h"

namespace fauxnic {
namespace {

using Frame = std::vector<std::byte>;

std::vector<Frame> FramesOf(const std::string& name) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> capture(
      pcap_open_offline((CAPTURES "/" + name).c_str(), error.data()), pcap_close);
  std::vector<Frame> frames;
  pcap_pkthdr* header = nullptr;
  const u_char* data = nullptr;
  while (capture && pcap_next_ex(capture.get(), &header, &data) == 1) {
    const auto bytes = std::as_bytes(std::span(data, header->caplen));
    frames.emplace_back(bytes.begin(), bytes.end());
  }
  return frames;
}

class RoceCodec : public ::testing::Test {
 protected:
  PacketPtr Decode(const std::string& name, size_t index) {
    return DecodeFrame(FramesOf(name).at(index), pool_).value().packet;
  }

  PacketPool pool_;
};

TEST_F(RoceCodec, ReproducesEveryCapturedPacketByteForByte) {
  int packets = 0;
  for (const auto& file : std::filesystem::directory_iterator(CAPTURES)) {
    for (const Frame& frame : FramesOf(file.path().filename())) {
      const absl::StatusOr<DecodedFrame> decoded = DecodeFrame(frame, pool_);
      ASSERT_TRUE(decoded.ok()) << file << ": " << decoded.status();
      EXPECT_EQ(EncodeFrame(*decoded->packet, decoded->macs), frame) << file;
      ++packets;
    }
  }
  EXPECT_EQ(packets, 47);
}

TEST_F(RoceCodec, ReadsTheFieldsThatTheCapturesAreKnownToHold) {
  const PacketPtr send = Decode("rc_send_ipv6.pcap", 2);
  EXPECT_EQ(OpcodeOf(*send), (Opcode{PacketKind::kSend, true, true, true}));
  EXPECT_FALSE(send->route.source.is_ipv4());
  EXPECT_EQ(send->psn, 0x101);
  EXPECT_EQ(send->immediate, 0x11223344);
  EXPECT_EQ(send->payload_size, 13);
  EXPECT_EQ(Decode("rc_write.pcap", 0)->remote_length, 701);
  EXPECT_EQ(Decode("rc_atomic.pcap", 0)->swap_or_add, 3);
  EXPECT_EQ(Decode("rc_atomic.pcap", 1)->atomic_value, 5);
  EXPECT_EQ(Decode("rc_atomic.pcap", 2)->atomic_value, 8);
  EXPECT_EQ(Decode("ud_send.pcap", 0)->queue_key, 0x11111111);
  EXPECT_EQ(Decode("rc_rnr_nak.pcap", 1)->syndrome, syndrome::ReceiverNotReady(28));
  EXPECT_EQ(Decode("rc_nak_access.pcap", 1)->syndrome, syndrome::kRemoteAccessError);
}

// What goes unnoticed is the MAC addresses, and the fields that the ICRC leaves out and no other
// checksum covers: UDP's own, the congestion bits and, for IPv6, class, flow label and hop limit.
TEST_F(RoceCodec, NoticesEveryFlippedBitOutsideTheFieldsThatRoutersMayChange) {
  constexpr int kUnprotected = (12 + 2 + 1) * 8;
  for (const auto& [name, expected] : {std::pair("rc_send.pcap", kUnprotected),
                                       std::pair("rc_send_ipv6.pcap", kUnprotected + 28 + 8)}) {
    const PacketPtr packet = Decode(name, 0);
    const auto bits = static_cast<uint16_t>(EncodeFrame(*packet, {}).size() * 8);
    int unnoticed = 0;
    for (packet->damaged_bit = 1; packet->damaged_bit <= bits; ++packet->damaged_bit) {
      if (DecodeFrame(EncodeFrame(*packet, {}), pool_).ok()) ++unnoticed;
    }
    EXPECT_EQ(unnoticed, expected) << name;
  }
}

TEST_F(RoceCodec, RefusesEveryTruncation) {
  for (const char* name : {"rc_atomic.pcap", "rc_send_ipv6.pcap"}) {
    for (Frame frame = FramesOf(name).at(0); !frame.empty();) {
      frame.pop_back();
      EXPECT_FALSE(DecodeFrame(Frame(frame), pool_).ok()) << name << " cut to " << frame.size();
    }
  }
}

TEST_F(RoceCodec, AFullPacketCosts82BytesMoreThanItsPayload) {
  EXPECT_EQ(Decode("rc_write.pcap", 1)->wire_size, 256 + 82);
}

// Soft-RoCE's captures lack these, so the bytes are the specification's.
TEST_F(RoceCodec, XrcInvalidateAndAtomicWriteHeadersAreInTheirPlaces) {
  constexpr size_t kBaseHeader = 14 + 20 + 8;
  const auto hex_of_headers = [&](Service service, Opcode opcode) {
    const PacketPtr packet = Decode("rc_nak_access.pcap", 1);
    packet->opcode = EncodeOpcode(service, opcode);
    packet->remote_srq = 0xa1a2a3;
    packet->remote_address = 0xb1b2b3b4b5b6b7b8;
    packet->remote_key = 0xc1c2c3c4;
    packet->remote_length = 8;
    packet->syndrome = 0xd1;
    packet->msn = 0xd2d3d4;
    const Frame frame = EncodeFrame(*packet, {});
    EXPECT_EQ(EncodeFrame(*DecodeFrame(frame, pool_).value().packet, {}), frame);
    const absl::string_view text(reinterpret_cast<const char*>(frame.data()), frame.size() - 4);
    return absl::BytesToHexString(text.substr(kBaseHeader, 1)) + " " +
           absl::BytesToHexString(text.substr(kBaseHeader + 12));
  };
  const Opcode invalidating = {.kind = PacketKind::kSend, .invalidate = true};
  EXPECT_EQ(hex_of_headers(Service::kReliable, invalidating), "17 c1c2c3c4");
  EXPECT_EQ(hex_of_headers(Service::kExtended, invalidating), "b7 00a1a2a3c1c2c3c4");
  EXPECT_EQ(hex_of_headers(Service::kExtended, {PacketKind::kReadRequest}),
            "ac 00a1a2a3b1b2b3b4b5b6b7b8c1c2c3c400000008");
  EXPECT_EQ(hex_of_headers(Service::kExtended, {PacketKind::kAcknowledge}), "b1 d1d2d3d4");
  EXPECT_EQ(hex_of_headers(Service::kReliable, {PacketKind::kAtomicWrite}),
            "1d b1b2b3b4b5b6b7b8c1c2c3c400000008");
}

TEST_F(RoceCodec, APayloadThatIsOnlyALengthEncodesAsZeros) {
  const PacketPtr packet = pool_.New();
  packet->payload_size = 5;
  const PacketPtr decoded = DecodeFrame(EncodeFrame(*packet, {}), pool_).value().packet;
  EXPECT_EQ(Frame(decoded->bytes().begin(), decoded->bytes().end()), Frame(5));
}

}  // namespace
}  // namespace fauxnic
