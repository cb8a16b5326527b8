#pragma once

#include <array>
#include <cstdint>

#include "core/packet.h"

namespace fauxnic {

// The numbers are an opcode's top three bits.
enum class Service : uint8_t { kReliable = 0, kUnreliable = 1, kDatagram = 3 };

enum class PacketKind : uint8_t {
  kUnknown,
  kSend,
  kWrite,
  kReadRequest,
  kCompareSwap,
  kFetchAdd,
  kReadResponse,
  kAcknowledge,
  kAtomicAcknowledge,
};

// What an opcode's low five bits mean.
struct Opcode {
  PacketKind kind = PacketKind::kUnknown;
  bool first = true;
  bool last = true;
  bool immediate = false;

  constexpr bool operator==(const Opcode&) const = default;

  constexpr bool is_response() const { return kind >= PacketKind::kReadResponse; }
  constexpr bool is_atomic() const {
    return kind == PacketKind::kCompareSwap || kind == PacketKind::kFetchAdd;
  }
  constexpr bool has_rdma_header() const {
    return kind == PacketKind::kReadRequest || (kind == PacketKind::kWrite && first);
  }
  constexpr bool has_ack_header() const { return is_response() && (first || last); }
};

// Indexed by those bits.
inline constexpr std::array<Opcode, 32> kOpcodes = {{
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
}};

constexpr Service ServiceOf(const Packet& packet) {
  return static_cast<Service>(packet.opcode >> 5);
}

// The kind is kUnknown for an opcode that is reserved, or that its service lacks.
constexpr Opcode OpcodeOf(const Packet& packet) {
  const Opcode opcode = kOpcodes[packet.opcode & 0x1f];
  const bool send = opcode.kind == PacketKind::kSend;
  switch (ServiceOf(packet)) {
    case Service::kReliable: return opcode;
    case Service::kUnreliable: return send || opcode.kind == PacketKind::kWrite ? opcode : Opcode{};
    case Service::kDatagram: return send && opcode.first && opcode.last ? opcode : Opcode{};
  }
  return {};
}

constexpr uint8_t EncodeOpcode(Service service, Opcode opcode) {
  uint8_t code = 0;
  while (code < 0x1f && kOpcodes[code] != opcode) ++code;
  return static_cast<uint8_t>(static_cast<uint8_t>(service) << 5 | code);
}

}  // namespace fauxnic
