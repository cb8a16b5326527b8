#include "transport/requester.h"

#include <algorithm>

#include "transport/reliable_requester.h"
#include "transport/unreliable_requester.h"

namespace fauxnic {
namespace {

// A Q_Key with this bit stands for the sender's own.
constexpr uint32_t kControlledQueueKey = 0x80000000;

bool Supports(const Connection& connection, Operation operation) {
  switch (connection.service) {
    case Service::kReliable: return !Fetches(operation) || connection.max_reads_out > 0;
    case Service::kUnreliable: return !Fetches(operation);
    case Service::kDatagram: return operation == Operation::kSend;
  }
  return false;
}

Opcode OpcodeFor(const SendRequest& request, bool first, bool last) {
  const bool immediate = last && request.immediate.has_value();
  switch (request.operation) {
    case Operation::kSend: return {PacketKind::kSend, first, last, immediate};
    case Operation::kWrite: return {PacketKind::kWrite, first, last, immediate};
    case Operation::kRead: return {PacketKind::kReadRequest};
    case Operation::kCompareSwap: return {PacketKind::kCompareSwap};
    case Operation::kFetchAdd: return {PacketKind::kFetchAdd};
  }
  return {};
}

void Address(const DatagramTarget& target, const Connection& connection, Packet& packet) {
  packet.route = target.route;
  packet.route.source_port = SourcePortFor(target.route.flow_label, connection.local_qp, target.qp);
  packet.destination_qp = target.qp;
  packet.source_qp = connection.local_qp;
  packet.queue_key =
      (target.queue_key & kControlledQueueKey) != 0 ? connection.queue_key : target.queue_key;
}

}  // namespace

std::unique_ptr<Requester> Requester::Create(const TransportContext& context, SendWork& work,
                                             CongestionAgent* congestion, uint32_t first_psn) {
  if (context.connection.service == Service::kReliable) {
    return std::make_unique<ReliableRequester>(context, work, congestion, first_psn);
  }
  return std::make_unique<UnreliableRequester>(context, work, first_psn);
}

WorkStatus Requester::Vet(const SendRequest& request) const {
  const Connection& connection = context_.connection;
  if (request.malformed || !Supports(connection, request.operation)) {
    return WorkStatus::kLocalOperation;
  }
  const uint64_t longest =
      connection.service == Service::kDatagram ? connection.mtu : kMaxMessageSize;
  if (request.length > longest || (IsAtomic(request.operation) && request.length != kAtomicSize)) {
    return WorkStatus::kLocalLength;
  }
  const Access access = Fetches(request.operation) ? Access::kLocalWrite : Access::kLocalRead;
  const bool permitted = std::ranges::all_of(request.segments, [&](const Segment& segment) {
    return context_.memory.Permits(segment, access);
  });
  return permitted ? WorkStatus::kSuccess : WorkStatus::kLocalProtection;
}

PacketPtr Requester::Build(const SendRequest& request, uint32_t index, uint32_t psn) const {
  const Connection& connection = context_.connection;
  const uint64_t offset = uint64_t{index} * connection.mtu;
  const Opcode opcode = OpcodeFor(request, index == 0, offset + connection.mtu >= request.length);
  PacketPtr packet = context_.NewPacket(opcode, psn);

  if (connection.service == Service::kDatagram) Address(request.datagram, connection, *packet);
  if (opcode.has_rdma_header() || opcode.is_atomic()) {
    packet->remote_address = request.remote_address + offset;
    packet->remote_key = request.remote_key;
  }
  if (opcode.has_rdma_header()) {
    packet->remote_length = static_cast<uint32_t>(request.length - offset);
  }
  if (opcode.is_atomic()) {
    packet->swap_or_add = request.swap_or_add;
    packet->atomic_value = request.compare;
  }
  if (Fetches(request.operation)) return packet;

  if (opcode.immediate) packet->immediate = request.immediate.value_or(0);
  const bool completes_receive =
      opcode.immediate || (opcode.last && opcode.kind == PacketKind::kSend);
  packet->solicited = request.solicited && completes_receive;
  packet->payload_size = connection.PayloadAt(offset, request.length);
  if (!request.inline_data.empty()) {
    context_.simulation.packets.SetPayload(
        *packet, std::span(request.inline_data).subspan(offset, packet->payload_size));
  } else if (!context_.memory.Load({request.segments, offset, Access::kLocalRead}, *packet)) {
    return nullptr;
  }
  return packet;
}

}  // namespace fauxnic
