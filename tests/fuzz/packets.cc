// The input is a capture. Its frames go through the codecs, and its packets into two NICs, as they
// would from the SystemC module's Ethernet socket.

#include <algorithm>
#include <array>

#include "sim/tlm/pause_frame.h"
#include "tests/fuzz/brief_run.h"
#include "tests/fuzz/captures.h"
#include "tests/fuzz/files.h"
#include "traces/tools/import/capture.h"
#include "transport/cm/message.h"
#include "transport/roce_codec.h"

namespace fauxnic::fuzz {
namespace {

constexpr const char* kCaptureName = "c.pcap";
constexpr std::array kServices = {Service::kReliable, Service::kUnreliable, Service::kDatagram,
                                  Service::kReliableJetty, Service::kUnreliableJetty};

void CheckManagement(std::span<const std::byte> payload) {
  cm::Datagram datagram{};
  if (payload.size() != datagram.size()) return;
  std::ranges::copy(payload, datagram.begin());
  const std::optional<cm::Message> message = cm::Decode(datagram);
  if (!message) return;
  const std::optional<cm::Message> again = cm::Decode(cm::Encode(*message));
  Check(again && cm::Encode(*again) == cm::Encode(*message) &&
            again->private_data == message->private_data && again->offer.qp == message->offer.qp,
        "a CM message changes when it is written and read");
  if (const std::optional<cm::IpHeader> header = cm::DecodeIpHeader(message->private_data)) {
    const std::optional<cm::IpHeader> read = cm::DecodeIpHeader(cm::EncodeIpHeader(*header));
    Check(read && read->source == header->source && read->source_port == header->source_port,
          "a CM IP header changes when it is written and read");
  }
}

void CheckFrame(std::span<const std::byte> frame, PacketPool& pool) {
  const bool is_pause = systemc::DecodePauseFrame(frame).has_value();
  const auto decoded = DecodeFrame(frame, pool, IcrcPolicy::kIgnore);
  if (!decoded.ok()) {
    Check(!decoded.status().message().empty(), "a frame is refused without a reason");
    Check(!DecodeFrame(frame, pool).ok(), "checking the ICRC lets a bad frame pass");
    return;
  }
  Check(!is_pause, "a frame is both a pause and a packet");
  const Packet& packet = *decoded->packet;
  std::vector<std::byte> written = EncodeFrame(packet, decoded->macs);
  Check(written.size() <= frame.size() && written.size() < packet.wire_size, "a frame has grown");
  const auto again = DecodeFrame(written, pool);
  CheckOk(again.status(), "a frame that was written is refused");
  Check(EncodeFrame(*again->packet, again->macs) == written &&
            std::ranges::equal(again->packet->bytes(), packet.bytes()),
        "a packet changes when it is written and read");
  written[written.size() - 5] ^= std::byte{1};
  Check(!DecodeFrame(written, pool).ok(), "the ICRC misses a flipped bit");
  CheckManagement(packet.bytes());
}

// The NICs hear nothing but these frames, and the first chooses their service. Their memory throws
// if a DMA leaves its region.
Fate Deliver(const std::vector<std::string>& frames) {
  PacketPool pool;
  std::vector<PacketPtr> packets;
  for (const std::string& frame : frames) {
    auto decoded = DecodeFrame(std::as_bytes(std::span(frame)), pool, IcrcPolicy::kIgnore);
    if (decoded.ok()) packets.push_back(std::move(decoded->packet));
  }
  if (packets.empty()) return Fate::kRefused;
  const Service service = ServiceOf(*packets.front());
  Conversation conversation(std::ranges::count(kServices, service) > 0 ? service : kServices[0]);
  conversation.rig.Cut();
  Fabric& fabric = conversation.rig.fabric;
  Budget budget(fabric.simulation());
  budget.RunFor(10us);
  for (const PacketPtr& packet : packets) {
    fabric.nic(HostAt(packet->route.destination).value_or(0) % 2)
        .OnPacket(fabric.simulation().packets.Clone(*packet));
    // A field that means nothing to RoCE chooses the gap.
    budget.RunFor(50ns * (1 << (packet->route.hop_limit % 16)));
  }
  budget.RunFor(300us);

  for (const test::ModelProgram* program : conversation.programs) {
    for (const auto* completions : {&program->completed.sends, &program->completed.receives}) {
      std::vector<uint64_t> ids;
      for (const Completion& completion : *completions) {
        if (completion.marker == Marker::kNone) ids.push_back(completion.id);
      }
      std::ranges::sort(ids);
      Check(std::ranges::adjacent_find(ids) == ids.end(), "a request has completed twice");
    }
  }
  return Fate::kTaken;
}

Fate RunCapture(const std::string& input) {
  PacketPool pool;
  const std::vector<std::string> frames = FramesIn(input);
  for (const std::string& frame : frames) {
    // A copy of just its size, so that the sanitizer sees any read beyond.
    const auto bytes = std::as_bytes(std::span(frame));
    CheckFrame(std::vector(bytes.begin(), bytes.end()), pool);
  }
  const auto capture = trace::Capture::Open(*FileOf(kCaptureName, input), IcrcPolicy::kIgnore);
  if (!capture.ok()) return CheckRefusal(capture.status(), {kCaptureName});
  for (Time last{};;) {
    const absl::StatusOr<PacketPtr> packet = (*capture)->Next();
    if (!packet.ok()) return CheckRefusal(packet.status(), {kCaptureName});
    if (!*packet) break;
    Check((*capture)->now() >= std::exchange(last, (*capture)->now()), "its time goes back");
  }
  return Deliver(frames);
}

std::vector<std::string> MakePacketSeeds() {
  std::vector<std::string> seeds = RealCaptures();
  for (const Service service : kServices) seeds.push_back(Conversation(service).Capture());
  AppendFrame(seeds.back(), systemc::EncodePauseFrame(MacAddressOf(0), Only(3), 100));
  return seeds;
}

}  // namespace

const Target kPackets = {"packets", RunCapture, DamageCapture, MakePacketSeeds};

}  // namespace fauxnic::fuzz
