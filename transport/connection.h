#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/counters.h"
#include "core/packet.h"
#include "core/random.h"
#include "core/simulation.h"
#include "transport/memory_port.h"
#include "transport/opcode.h"

namespace fauxnic {

inline constexpr uint64_t kMaxMessageSize = uint64_t{1} << 31;
inline constexpr uint16_t kDefaultPartition = 0xffff;

// The UDP source port carries entropy for switches that choose among paths. It is the same in both
// directions, and a flow label overrides the QP numbers.
constexpr uint16_t SourcePortFor(uint32_t flow_label, uint32_t one_qp, uint32_t other_qp) {
  const uint64_t entropy = flow_label != 0 ? flow_label : Mix(0, uint64_t{one_qp} * other_qp);
  return static_cast<uint16_t>(0xc000 | ((entropy ^ entropy >> 14) & 0x3fff));
}

// How RC repairs a loss. Selective repeat changes what packets mean, so both ends must agree.
enum class Recovery : uint8_t { kGoBackN, kSelectiveRepeat };

// The attributes of a queue pair that its owner chooses, encoded as in ibv_modify_qp(3).
struct ConnectionSettings {
  Route route;
  uint32_t remote_qp = 0;
  uint32_t queue_key = 0;
  uint32_t mtu = kMaxPayload;
  uint32_t first_send_psn = 0;
  uint32_t first_receive_psn = 0;
  AccessRights remote_rights;
  uint8_t timeout = 0;  // 4.096 us times 2 to this power; 0 is for ever.
  uint8_t retry_count = 0;
  uint8_t rnr_retry = 0;  // 7 is for ever.
  uint8_t min_rnr_timer = 0;
  uint8_t max_reads_out = 0;
  uint8_t max_reads_in = 0;
};

struct Connection : ConnectionSettings {
  // An empty message still takes one packet.
  uint32_t PacketsFor(uint64_t length) const {
    return static_cast<uint32_t>(std::max<uint64_t>(1, (length + mtu - 1) / mtu));
  }
  uint32_t PayloadAt(uint64_t offset, uint64_t length) const {
    return static_cast<uint32_t>(std::min<uint64_t>(mtu, length - offset));
  }

  Service service = Service::kReliable;
  uint32_t local_qp = 0;
  uint32_t ack_every = 1;  // At most this many packets share an acknowledgement.
  Recovery recovery = Recovery::kGoBackN;
  uint32_t reorder_tolerance = 0;  // Under selective repeat, a packet overtaken by more is lost.
};

// Why a responder gave up, if no receive completion says so.
enum class ResponderAlarm : uint8_t { kNone, kInvalidRequest, kAccessViolation, kFatal };

// The queue pair around a requester and a responder.
class TransportOwner {
 public:
  virtual ~TransportOwner() = default;

  // Tell the pacer that a flow has packets again.
  virtual void WakeRequester() = 0;
  virtual void WakeResponder() = 0;

  // Under XRC, turns the responder's receives and memory to one shared receive queue's. Returns
  // false if its domain has no such queue.
  virtual bool SelectQueue(uint32_t number) = 0;

  // Sends a reply without payload ahead of the paced flows.
  virtual void SendReply(PacketPtr packet) = 0;

  // The failed request has been completed. The owner flushes the rest, and never calls that half
  // again.
  virtual void OnRequesterFailed() = 0;
  virtual void OnResponderFailed(ResponderAlarm alarm) = 0;

  // Says why a failure is coming.
  virtual void OnTrouble(std::string_view cause) = 0;
};

// What a requester or a responder works with.
struct TransportContext {
  // A packet to the connected peer.
  PacketPtr NewPacket(Opcode opcode, uint32_t psn) const {
    PacketPtr packet = simulation.packets.New();
    packet->route = connection.route;
    packet->opcode = EncodeOpcode(connection.service, opcode);
    packet->migrated = true;  // There is never an alternate path to migrate to.
    packet->partition_key = kDefaultPartition;
    packet->destination_qp = connection.remote_qp;
    packet->psn = psn;
    return packet;
  }

  Simulation& simulation;
  const Connection& connection;
  QpCounters& counters;
  MemoryPort& memory;
  TransportOwner& owner;
};

}  // namespace fauxnic
