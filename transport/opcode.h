#pragma once

#include <array>
#include <cstdint>

#include "core/packet.h"

namespace fauxnic {

// The numbers are an opcode's top three bits. The specification leaves the last two to vendors.
enum class Service : uint8_t {
  kReliable = 0,
  kUnreliable = 1,
  kDatagram = 3,
  kExtended = 5,
  kReliableJetty = 6,
  kUnreliableJetty = 7,
};

constexpr bool IsOfJetties(Service service) { return service >= Service::kReliableJetty; }

// XRC is RC whose requests name their receive queue.
constexpr bool IsReliable(Service service) {
  return service == Service::kReliable || service == Service::kExtended;
}

enum class PacketKind : uint8_t {
  kUnknown,
  kSend,
  kWrite,
  kReadRequest,
  kCompareSwap,
  kFetchAdd,
  kAtomicWrite,
  kCongestionNotice,
  kReadResponse,
  kAcknowledge,
  kAtomicAcknowledge,
};

// What an opcode's low five bits mean.
struct Opcode {
  PacketKind kind = PacketKind::kUnknown;
  bool first = true;
  bool last = true;
  bool immediate : 1 = false;
  bool invalidate : 1 = false;

  constexpr bool operator==(const Opcode&) const = default;

  // Differs for each value, and is below 256.
  constexpr int index() const {
    return (16 * static_cast<int>(kind)) + (first ? 8 : 0) + (last ? 4 : 0) + (immediate ? 2 : 0) +
           (invalidate ? 1 : 0);
  }
  constexpr bool is_response() const { return kind >= PacketKind::kReadResponse; }
  constexpr bool is_atomic() const {
    return kind == PacketKind::kCompareSwap || kind == PacketKind::kFetchAdd;
  }
  constexpr bool awaits_response() const {
    return kind >= PacketKind::kReadRequest && kind <= PacketKind::kAtomicWrite;
  }
  constexpr bool has_rdma_header() const {
    return kind == PacketKind::kReadRequest || kind == PacketKind::kAtomicWrite ||
           (kind == PacketKind::kWrite && first);
  }
  constexpr bool has_ack_header() const { return is_response() && (first || last); }
};

// Indexed by those bits.
inline constexpr uint8_t kOpcodeCount = 32;
inline constexpr std::array<Opcode, kOpcodeCount> kOpcodes = {{
    {PacketKind::kSend, true, false},
    {PacketKind::kSend, false, false},
    {PacketKind::kSend, false, true},
    {PacketKind::kSend, false, true, true},
    {PacketKind::kSend, true, true},
    {PacketKind::kSend, true, true, true},
    {PacketKind::kWrite, true, false},
    {PacketKind::kWrite, false, false},
    {PacketKind::kWrite, false, true},
    {PacketKind::kWrite, false, true, true},
    {PacketKind::kWrite, true, true},
    {PacketKind::kWrite, true, true, true},
    {PacketKind::kReadRequest},
    {PacketKind::kReadResponse, true, false},
    {PacketKind::kReadResponse, false, false},
    {PacketKind::kReadResponse, false, true},
    {PacketKind::kReadResponse, true, true},
    {PacketKind::kAcknowledge},
    {PacketKind::kAtomicAcknowledge},
    {PacketKind::kCompareSwap},
    {PacketKind::kFetchAdd},
    {},
    {PacketKind::kSend, false, true, false, true},
    {PacketKind::kSend, true, true, false, true},
    {},
    {},
    {},
    {},
    {},
    {PacketKind::kAtomicWrite},
}};

// RoCEv2's CNP belongs to no service.
inline constexpr uint8_t kCongestionNoticeOpcode = 0x81;

constexpr Service ServiceOf(const Packet& packet) {
  return static_cast<Service>(packet.opcode >> 5);
}

// By the whole opcode. The kind is kUnknown for one that is reserved, or that its service lacks.
inline constexpr auto kOpcodesOfServices = [] {
  std::array<Opcode, 256> all{};
  for (size_t code = 0; code < kOpcodes.size(); ++code) {
    const Opcode opcode = kOpcodes[code];
    const bool send = opcode.kind == PacketKind::kSend && !opcode.invalidate;
    const auto of = [&](Service service) -> Opcode& {
      return all[static_cast<size_t>(service) << 5 | code];
    };
    of(Service::kReliable) = of(Service::kExtended) = opcode;
    if (send || opcode.kind == PacketKind::kWrite) of(Service::kUnreliable) = opcode;
    if (send && opcode.first && opcode.last) of(Service::kDatagram) = opcode;
    // A jetty's immediate has a flag in place of opcodes, and its reads ask for a packet each.
    const bool whole = opcode.first && opcode.last;
    if (opcode.immediate || opcode.invalidate || opcode.kind == PacketKind::kAtomicWrite) continue;
    if (whole || !opcode.is_response()) of(Service::kReliableJetty) = opcode;
    if (send) of(Service::kUnreliableJetty) = opcode;
  }
  all[kCongestionNoticeOpcode] = {PacketKind::kCongestionNotice};
  return all;
}();

constexpr Opcode OpcodeOf(const Packet& packet) { return kOpcodesOfServices[packet.opcode]; }

// The inverse of kOpcodes. What isn't there becomes a reserved opcode.
inline constexpr auto kOpcodeBits = [] {
  std::array<uint8_t, 256> bits{};
  bits.fill(0x1f);
  for (uint8_t code = 0; code < kOpcodeCount; ++code) {
    if (kOpcodes[code].kind != PacketKind::kUnknown) bits[kOpcodes[code].index()] = code;
  }
  return bits;
}();

constexpr uint8_t EncodeOpcode(Service service, Opcode opcode) {
  return static_cast<uint8_t>(static_cast<uint8_t>(service) << 5 | kOpcodeBits[opcode.index()]);
}

}  // namespace fauxnic
