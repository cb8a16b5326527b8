#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/packet.h"

// The connection manager's datagrams, from chapter 12 and annex A11 of the InfiniBand
// specification. A timeout is an exponent: 4.096 us times 2 to that power.
namespace fauxnic::cm {

inline constexpr uint32_t kQueueKey = 0x80010000;
using Datagram = std::array<std::byte, 256>;
using PrivateData = std::vector<std::byte>;

// The numbers are the attribute IDs.
enum class Kind : uint16_t {
  kRequest = 0x10,   // REQ
  kReceipt,          // MRA: the answer will take longer.
  kReject,           // REJ
  kReply,            // REP
  kReady,            // RTU
  kDisconnect,       // DREQ
  kDisconnectReply,  // DREP
  kLookup,           // SIDR_REQ: which UD queue pair has this service?
  kLookupReply,      // SIDR_REP
};

// What a receipt or a rejection is about.
enum class Subject : uint8_t { kRequest, kReply, kOther };

enum class RejectReason : uint16_t {
  kTimeout = 4,
  kNoSuchService = 8,
  kStaleConnection = 10,
  kConsumer = 28,
  kVendorOption = 35,
};

enum class LookupStatus : uint8_t { kFound, kNoSuchService, kRejected };

// The numbers are a request's transport service types.
enum class Transport : uint8_t { kReliable = 0, kUnreliable = 1, kExtended = 3 };

// What one end says of its queue pair.
struct Offer {
  uint32_t qp = 0;
  uint32_t queue_key = 0;
  uint32_t first_psn = 0;  // The first that it expects.
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t retry_count = 0;  // Only in a request, for both ends.
  uint8_t rnr_retry = 0;    // For the other end.
  Transport transport = Transport::kReliable;
  bool flow_control = false;
  bool shared_receives = false;
};

struct Path {
  Route route;
  uint8_t mtu = 0;  // As `ibv_mtu`.
  uint8_t ack_timeout = 0;
};

// Each kind has only some of the fields.
struct Message {
  Kind kind = Kind::kRequest;
  uint64_t transaction = 0;
  uint32_t sender_id = 0;
  uint32_t receiver_id = 0;
  uint64_t service_id = 0;
  uint64_t guid = 0;
  Offer offer = {};
  Path path = {};
  uint32_t receiver_qp = 0;
  uint8_t sender_timeout = 0;  // How long each end may take to answer.
  uint8_t receiver_timeout = 0;
  uint8_t max_retries = 0;
  uint8_t ack_delay = 0;
  Subject subject = Subject::kOther;
  RejectReason reason = RejectReason::kConsumer;
  LookupStatus status = LookupStatus::kFound;
  PrivateData private_data = {};  // It arrives padded with zeros to its capacity.
};

size_t PrivateCapacityOf(Kind kind);

Datagram Encode(const Message& message);
// Gives nothing for any other management datagram.
std::optional<Message> Decode(const Datagram& datagram);

// Starts the private data of a request or a lookup for a service that has an IP port.
struct IpHeader {
  static constexpr size_t kSize = 36;

  IpAddress source;
  IpAddress destination;
  uint16_t source_port = 0;
};

PrivateData EncodeIpHeader(const IpHeader& header);
std::optional<IpHeader> DecodeIpHeader(std::span<const std::byte> private_data);

}  // namespace fauxnic::cm
