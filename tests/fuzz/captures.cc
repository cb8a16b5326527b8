#include "tests/fuzz/captures.h"

#include <algorithm>
#include <cstring>

#include "tests/fuzz/files.h"
#include "tests/support/damage.h"
#include "traces/pcap_writer.h"
#include "transport/roce_codec.h"

namespace fauxnic::fuzz {
namespace {

constexpr size_t kFileHeaderSize = 24;
constexpr size_t kRegionSize = 4096;

struct CapturedFrame {
  struct Header {
    uint32_t seconds;
    uint32_t fraction;
    uint32_t captured;
    uint32_t length;
  } header;
  std::string bytes;
};

std::vector<CapturedFrame> Split(const std::string& capture) {
  std::vector<CapturedFrame> frames;
  CapturedFrame::Header header{};
  for (size_t at = kFileHeaderSize; at + sizeof(header) <= capture.size(); at += header.captured) {
    std::memcpy(&header, &capture[at], sizeof(header));
    at += sizeof(header);
    if (header.captured > capture.size() - at) break;
    frames.push_back({header, capture.substr(at, header.captured)});
  }
  return frames;
}

void Append(std::string& capture, CapturedFrame frame) {
  frame.header.captured = frame.bytes.size();
  capture.append(reinterpret_cast<const char*>(&frame.header), sizeof(frame.header));
  capture.append(frame.bytes);
}

void SetBytes(CapturedFrame& frame, std::span<const std::byte> bytes) {
  frame.bytes.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  frame.header.length = bytes.size();
}

void ChangeAField(Packet& packet, RandomStream& random) {
  const auto change = [&](auto& field) {
    const uint64_t nearby = field + random.Below(9) - 4;
    field = random.Chance(0.5) ? nearby : test::TellingNumber(random);
  };
  switch (random.Below(17)) {
    case 0: packet.opcode = random.Next(); break;
    case 1: packet.opcode ^= random.Below(kOpcodeCount); break;
    case 2: packet.ack_request = !packet.ack_request; break;
    case 3: std::swap(packet.route.source, packet.route.destination); break;
    case 4: packet.syndrome = random.Next(); break;
    case 5: packet.payload_size = test::TellingNumber(random) % (kMaxPayload + 1); break;
    case 6: return change(packet.destination_qp);
    case 7: return change(packet.remote_address);
    case 8: return change(packet.remote_length);
    case 9: return change(packet.msn);
    case 10: return change(packet.immediate);
    case 11: return change(packet.partition_key);
    case 12: return change(random.Chance(0.5) ? packet.swap_or_add : packet.atomic_value);
    case 13: return change(random.Chance(0.5) ? packet.source_qp : packet.remote_key);
    case 14: return change(packet.route.hop_limit);
    default: return change(packet.psn);
  }
}

void DamageFrame(CapturedFrame& frame, RandomStream& random) {
  PacketPool pool;
  const auto decoded =
      DecodeFrame(std::as_bytes(std::span(frame.bytes)), pool, IcrcPolicy::kIgnore);
  if (!decoded.ok() || random.Chance(0.05)) {
    // As a snap length would.
    frame.bytes.resize(random.Below(frame.bytes.size() + 1));
    return;
  }
  ChangeAField(*decoded->packet, random);
  SetBytes(frame, EncodeFrame(*decoded->packet, decoded->macs));
}

void PostEverything(test::ModelProgram& self, const test::ModelProgram& other, Service service) {
  constexpr uint32_t kSeveralPackets = 600;
  const bool whole = service == Service::kDatagram || service == Service::kUnreliableJetty;
  for (int i = 0; i < 3; ++i) self.PostReceive({self.At(0, 100), self.At(1024, 1024)});
  self.Post(self.Request(Operation::kSend, other, whole ? 40 : kSeveralPackets));
  if (whole) return;
  SendRequest write = self.Request(Operation::kWrite, other, kSeveralPackets);
  write.immediate = 1;
  self.Post(write);
  if (service == Service::kUnreliable) return;
  self.Post(self.Request(Operation::kRead, other, kSeveralPackets));
  self.Post(self.Request(Operation::kFetchAdd, other, 8));
}

}  // namespace

Conversation::Conversation(Service service) : rig({"nic.mtu=256"}) {
  if (IsOfJetties(service)) {
    rig.receiving.reliable = service == Service::kReliableJetty;
    if (!rig.receiving.reliable) rig.sending.assurance = Assurance::kUnreliable;
    programs = {&rig.AddJetty(0, kRegionSize), &rig.AddJetty(1, kRegionSize)};
  } else {
    test::ModelPeer& one = rig.AddPeer(0, service, kRegionSize);
    test::ModelPeer& other = rig.AddPeer(1, service, kRegionSize);
    ConnectionSettings settings = test::ModelRig::kDefaults;
    settings.mtu = 256;
    test::ModelRig::Connect(one, other, settings);
    programs = {&one, &other};
  }
  PostEverything(*programs[0], *programs[1], service);
  PostEverything(*programs[1], *programs[0], service);
}

std::string Conversation::Capture() {
  const auto file = FileOf("a capture");
  const std::unique_ptr<PcapWriter> writer = PcapWriter::Create(file->fd(), 0ns).value();
  rig.fabric.simulation().observers.push_back(writer.get());
  rig.RunToRest();
  rig.fabric.simulation().observers.pop_back();
  CheckOk(writer->Flush(), "writing a seed");
  return ContentOf(*file);
}

std::vector<std::string> RealCaptures() {
  std::vector<std::string> captures;
  for (const auto& file :
       std::filesystem::directory_iterator(FUZZ_FOLDER "/../transport/captures")) {
    if (file.path().extension() == ".pcap") captures.push_back(ContentOf(file.path()));
  }
  return captures;
}

std::vector<std::string> FramesIn(const std::string& capture) {
  std::vector<std::string> frames;
  for (CapturedFrame& frame : Split(capture)) frames.push_back(std::move(frame.bytes));
  return frames;
}

void AppendFrame(std::string& capture, std::span<const std::byte> frame) {
  CapturedFrame captured{};
  SetBytes(captured, frame);
  Append(capture, std::move(captured));
}

void DamageCapture(std::string& capture, RandomStream& random) {
  std::vector<CapturedFrame> frames = Split(capture);
  if (frames.empty()) return;
  CapturedFrame& chosen = frames[random.Below(frames.size())];
  switch (random.Below(10)) {
    case 0: chosen.header.seconds += test::TellingNumber(random); break;
    case 1:
    case 2: test::Rearrange(frames, random); break;
    default: DamageFrame(chosen, random);
  }
  capture.resize(kFileHeaderSize);
  for (CapturedFrame& frame : frames) Append(capture, std::move(frame));
}

}  // namespace fauxnic::fuzz
