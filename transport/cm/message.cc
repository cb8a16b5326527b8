#include "transport/cm/message.h"

#include <algorithm>
#include <cstring>

#include "transport/connection.h"

namespace fauxnic::cm {
namespace {

constexpr size_t kHeaderSize = 24;
// Base version 1, the CM's class, its version 2, and the method Send.
constexpr uint32_t kSignature = 0x01070203;
constexpr uint16_t kPermissiveLid = 0xffff;

// A big-endian field. Bit 0 is the highest of its byte.
struct Field {
  size_t byte;
  size_t width;
  size_t bit = 0;
};

struct FieldWriter {
  template <typename T>
  void operator()(Field field, const T& value) const {
    for (size_t i = 0; i < field.width; ++i) {
      const size_t at = field.bit + i;
      const bool set = (static_cast<uint64_t>(value) >> (field.width - 1 - i) & 1) != 0;
      if (set) bytes[field.byte + (at / 8)] |= std::byte{0x80} >> (at % 8);
    }
  }
  void Address(size_t byte, const IpAddress& address) const {
    std::memcpy(&bytes[byte], address.bytes.data(), address.bytes.size());
  }
  void Constant(Field field, uint64_t value) const { (*this)(field, value); }

  std::span<std::byte> bytes;
};

struct FieldReader {
  template <typename T>
  void operator()(Field field, T& value) const {
    uint64_t bits = 0;
    for (size_t at = field.bit; at < field.bit + field.width; ++at) {
      bits =
          bits << 1 | (std::to_integer<uint64_t>(bytes[field.byte + (at / 8)]) >> (7 - at % 8) & 1);
    }
    value = static_cast<T>(bits);
  }
  void Address(size_t byte, IpAddress& address) const {
    std::memcpy(address.bytes.data(), &bytes[byte], address.bytes.size());
  }
  void Constant(Field /*field*/, uint64_t /*value*/) const {}

  std::span<const std::byte> bytes;
};

// Each layout is written once, for a FieldWriter and a FieldReader alike.
void LayOutRequest(const auto& at, auto& message) {
  at({8, 64}, message.service_id);
  at({16, 64}, message.guid);
  at({32, 24}, message.offer.qp);
  at({35, 8}, message.offer.responder_resources);
  at({39, 8}, message.offer.initiator_depth);
  at({43, 5}, message.receiver_timeout);
  at({43, 2, 5}, message.offer.transport);
  at({43, 1, 7}, message.offer.flow_control);
  at({44, 24}, message.offer.first_psn);
  at({47, 5}, message.sender_timeout);
  at({47, 3, 5}, message.offer.retry_count);
  at.Constant({48, 16}, kDefaultPartition);
  at({50, 4}, message.path.mtu);
  at({50, 3, 5}, message.offer.rnr_retry);
  at({51, 4}, message.max_retries);
  at({51, 1, 4}, message.offer.shared_receives);
  at.Constant({51, 3, 5}, message.offer.transport == Transport::kExtended ? 1 : 0);
  at.Constant({52, 16}, kPermissiveLid);
  at.Constant({54, 16}, kPermissiveLid);
  at.Address(56, message.path.route.source);
  at.Address(72, message.path.route.destination);
  at({88, 20}, message.path.route.flow_label);
  at({92, 8}, message.path.route.traffic_class);
  at({93, 8}, message.path.route.hop_limit);
  at({95, 5}, message.path.ack_timeout);
}

// An XRC target is named in the field that was meant for an end-to-end context.
constexpr Field kXrcTargetField = {16, 24};

void LayOutReply(const auto& at, auto& message) {
  const bool xrc = message.offer.transport == Transport::kExtended;
  at(xrc ? kXrcTargetField : Field{12, 24}, message.offer.qp);
  at({20, 24}, message.offer.first_psn);
  at({24, 8}, message.offer.responder_resources);
  at({25, 8}, message.offer.initiator_depth);
  at({26, 5}, message.ack_delay);
  at({26, 1, 7}, message.offer.flow_control);
  at({27, 3}, message.offer.rnr_retry);
  at({27, 1, 3}, message.offer.shared_receives);
  at({28, 64}, message.guid);
}

void LayOutReject(const auto& at, auto& message) {
  at({8, 2}, message.subject);
  at({10, 16}, message.reason);
  // An end that gives up may not know the other's ID yet, so it names itself.
  if (message.reason != RejectReason::kTimeout) return;
  at.Constant({9, 7}, sizeof(message.guid));
  at({12, 64}, message.guid);
}

void LayOutBody(const auto& at, auto& message) {
  const Kind kind = message.kind;
  if (kind != Kind::kLookupReply) at({0, 32}, message.sender_id);
  if (kind != Kind::kRequest && kind < Kind::kLookup) at({4, 32}, message.receiver_id);
  switch (kind) {
    case Kind::kRequest: LayOutRequest(at, message); break;
    case Kind::kReply: LayOutReply(at, message); break;
    case Kind::kReject: LayOutReject(at, message); break;
    case Kind::kReceipt:
      at({8, 2}, message.subject);
      at({9, 5}, message.sender_timeout);
      break;
    case Kind::kDisconnect: at({8, 24}, message.receiver_qp); break;
    case Kind::kLookup:
      at.Constant({4, 16}, kDefaultPartition);
      at({8, 64}, message.service_id);
      break;
    case Kind::kLookupReply:
      at({0, 32}, message.receiver_id);
      at({4, 8}, message.status);
      at({8, 24}, message.offer.qp);
      at({12, 64}, message.service_id);
      at({20, 32}, message.offer.queue_key);
      break;
    case Kind::kReady:
    case Kind::kDisconnectReply: break;
  }
}

constexpr Field kSignatureField = {0, 32};
constexpr Field kTransactionField = {8, 64};
constexpr Field kKindField = {16, 16};

constexpr Field kHeaderVersionField = {0, 8};
constexpr Field kIpVersionField = {1, 4};
constexpr Field kSourcePortField = {2, 16};
constexpr size_t kSourceAt = 4;
constexpr size_t kDestinationAt = 20;
constexpr size_t kIpv4Within = 12;

}  // namespace

size_t PrivateCapacityOf(Kind kind) {
  constexpr auto kCapacities = std::to_array<size_t>({92, 222, 148, 196, 224, 220, 224, 216, 136});
  return kCapacities[static_cast<size_t>(kind) - static_cast<size_t>(Kind::kRequest)];
}

Datagram Encode(const Message& message) {
  Datagram datagram{};
  const FieldWriter header{datagram};
  header(kSignatureField, kSignature);
  header(kTransactionField, message.transaction);
  header(kKindField, message.kind);
  LayOutBody(FieldWriter{std::span(datagram).subspan(kHeaderSize)}, message);
  const std::span room = std::span(datagram).last(PrivateCapacityOf(message.kind));
  std::copy_n(message.private_data.begin(), std::min(room.size(), message.private_data.size()),
              room.begin());
  return datagram;
}

std::optional<Message> Decode(const Datagram& datagram) {
  Message message;
  uint32_t signature = 0;
  const FieldReader header{datagram};
  header(kSignatureField, signature);
  header(kTransactionField, message.transaction);
  header(kKindField, message.kind);
  if (signature != kSignature || message.kind < Kind::kRequest || message.kind > Kind::kLookupReply)
    return std::nullopt;
  const FieldReader body{std::span(datagram).subspan(kHeaderSize)};
  if (message.kind == Kind::kReply) {
    body(kXrcTargetField, message.offer.qp);
    if (message.offer.qp != 0) message.offer.transport = Transport::kExtended;
  }
  LayOutBody(body, message);
  const std::span data = std::span(datagram).last(PrivateCapacityOf(message.kind));
  message.private_data.assign(data.begin(), data.end());
  return message;
}

PrivateData EncodeIpHeader(const IpHeader& header) {
  PrivateData bytes(IpHeader::kSize);
  const FieldWriter at{bytes};
  at(kSourcePortField, header.source_port);
  if (header.source.is_ipv4()) {
    at(kIpVersionField, 4);
    at({kSourceAt + kIpv4Within, 32}, header.source.ipv4());
    at({kDestinationAt + kIpv4Within, 32}, header.destination.ipv4());
  } else {
    at(kIpVersionField, 6);
    at.Address(kSourceAt, header.source);
    at.Address(kDestinationAt, header.destination);
  }
  return bytes;
}

std::optional<IpHeader> DecodeIpHeader(std::span<const std::byte> private_data) {
  if (private_data.size() < IpHeader::kSize) return std::nullopt;
  const FieldReader at{private_data};
  IpHeader header;
  int version = 0;
  int ip_version = 0;
  at(kHeaderVersionField, version);
  at(kIpVersionField, ip_version);
  if (version != 0 || (ip_version != 4 && ip_version != 6)) return std::nullopt;
  at(kSourcePortField, header.source_port);
  at.Address(kSourceAt, header.source);
  at.Address(kDestinationAt, header.destination);
  if (ip_version == 4) {
    header.source = IpAddress::FromIpv4(header.source.ipv4());
    header.destination = IpAddress::FromIpv4(header.destination.ipv4());
  }
  return header;
}

}  // namespace fauxnic::cm
