#include "transport/requester.h"

#include <algorithm>
#include <string>

#include <absl/strings/str_cat.h>

#include "transport/reliable_requester.h"
#include "transport/unreliable_requester.h"

namespace fauxnic {
namespace {

// A Q_Key with this bit stands for the sender's own.
constexpr uint32_t kControlledQueueKey = 0x80000000;

bool Supports(const Connection& connection, const SendRequest& request) {
  const bool answered = AwaitsResponse(request.operation);
  if (IsReliable(connection.service)) return !answered || connection.max_reads_out > 0;
  if (answered || request.invalidates) return false;
  return connection.service == Service::kUnreliable || request.operation == Operation::kSend;
}

Opcode OpcodeFor(const SendRequest& request, bool first, bool last) {
  const bool immediate = last && request.immediate.has_value();
  switch (request.operation) {
    case Operation::kSend:
      return {PacketKind::kSend, first, last, immediate, last && request.invalidates};
    case Operation::kWrite: return {PacketKind::kWrite, first, last, immediate};
    case Operation::kRead: return {PacketKind::kReadRequest};
    case Operation::kCompareSwap: return {PacketKind::kCompareSwap};
    case Operation::kFetchAdd: return {PacketKind::kFetchAdd};
    case Operation::kAtomicWrite: return {PacketKind::kAtomicWrite};
    case Operation::kBind:
    case Operation::kInvalidate: break;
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
  if (IsReliable(context.connection.service)) {
    return std::make_unique<ReliableRequester>(context, work, congestion, first_psn);
  }
  return std::make_unique<UnreliableRequester>(context, work, first_psn);
}

WorkStatus Requester::Vet(const SendRequest& request) const {
  const Connection& connection = context_.connection;
  const auto refuse = [this](WorkStatus status, const std::string& cause) {
    context_.owner.OnTrouble(cause);
    return status;
  };
  if (request.doom) return refuse(request.doom.status, "an injected fault chose it");
  if (request.malformed) {
    return refuse(WorkStatus::kLocalOperation,
                  "its entry makes no sense, or has an address handle of another domain");
  }
  if (!Supports(connection, request)) {
    return refuse(WorkStatus::kLocalOperation,
                  IsReliable(connection.service) ? "reads and atomics need a max_rd_atomic above 0"
                                                 : "this type of QP doesn't have that operation");
  }
  const uint64_t longest =
      connection.service == Service::kDatagram ? connection.mtu : kMaxMessageSize;
  const bool one_word = IsAtomic(request.operation) || request.operation == Operation::kAtomicWrite;
  if (request.length > longest || (one_word && request.length != kAtomicSize)) {
    return refuse(WorkStatus::kLocalLength,
                  absl::StrCat("it has ", request.length, " bytes, and must have ",
                               one_word ? "" : "at most ", one_word ? kAtomicSize : longest));
  }
  const Access access = Fetches(request.operation) ? Access::kLocalWrite : Access::kLocalRead;
  const bool permitted = std::ranges::all_of(request.segments, [&](const Segment& segment) {
    return context_.memory.Permits(segment, access);
  });
  return permitted ? WorkStatus::kSuccess : WorkStatus::kLocalProtection;
}

WorkStatus Requester::ExecuteLocally(const SendRequest& request) const {
  if (const WorkStatus status = Vet(request); status != WorkStatus::kSuccess) return status;
  const bool done = request.operation == Operation::kBind
                        ? context_.memory.Bind(request.remote_key, request.binding)
                        : context_.memory.Invalidate(request.remote_key, false);
  return done ? WorkStatus::kSuccess : WorkStatus::kWindowBind;
}

PacketPtr Requester::Build(const SendRequest& request, uint32_t index, uint32_t psn) const {
  const Connection& connection = context_.connection;
  const uint64_t offset = uint64_t{index} * connection.mtu;
  const Opcode opcode = OpcodeFor(request, index == 0, offset + connection.mtu >= request.length);
  PacketPtr packet = context_.NewPacket(opcode, psn);

  if (connection.service == Service::kDatagram) Address(request.datagram, connection, *packet);
  if (connection.service == Service::kExtended) packet->remote_srq = request.remote_srq;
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

  if (opcode.immediate) packet->immediate = static_cast<uint32_t>(request.immediate.value_or(0));
  if (opcode.invalidate) packet->remote_key = request.remote_key;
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
