#include "transport/datagram/target.h"

#include <algorithm>
#include <span>

#include <absl/strings/str_cat.h>

namespace fauxnic::datagram {
namespace {

using syndrome::IsAck;
using syndrome::kAck;

Segment RangeOf(const Packet& request) {
  return {request.remote_address, request.remote_length, request.remote_key};
}

HostId SourceOf(const Packet& request) { return HostAt(request.route.source).value_or(UINT32_MAX); }

bool IsSend(const Packet& request) { return OpcodeOf(request).kind == PacketKind::kSend; }

}  // namespace

uint8_t Target::Refuse(uint8_t code, std::string_view cause) {
  owner_.OnTrouble(cause);
  return code;
}

uint8_t Target::Execute(ChannelReceiver& channel, const Ticket& ticket, PacketPtr request,
                        Time processed_at) {
  ++counters_.packets_received;
  if (const uint8_t code = CheckAddress(*request); !IsAck(code)) return code;
  memory_.StartAt(processed_at);

  const Opcode opcode = OpcodeOf(*request);
  const bool ends_request =
      opcode.kind == PacketKind::kReadRequest ? request->offset == 0 : opcode.last;
  Step step = {.channel = &channel, .ticket = ticket};
  uint8_t code = kAck;
  if (opcode.is_atomic()) {
    code = ExecuteAtomic(*request, step);
  } else if (request->remote_length > kMaxMessageSize ||
             uint64_t{request->offset} + request->payload_size > request->remote_length) {
    code = Refuse(syndrome::kInvalidRequest, "a packet doesn't lie within its request");
  } else if (opcode.kind == PacketKind::kReadRequest) {
    code = ExecuteRead(*request, step);
  } else {
    code = ExecuteMessage(channel, std::move(request), step);
  }
  if (!IsAck(code)) return code;

  if (ends_request) ++counters_.requests_executed;
  if (!settings_.reliable && !step.lands) return code;
  if (!settings_.reliable) step.channel = nullptr;
  steps_.Push(step);
  ++unsynced_;
  if (step.lands) Sync();
  return code;
}

uint8_t Target::CheckAddress(const Packet& request) {
  if (!owner_.accepting()) return Refuse(syndrome::kNoSuchQueue, "it is in no state to receive");
  if (settings_.reliable != (ServiceOf(request) == Service::kReliableJetty)) {
    return Refuse(syndrome::kNoSuchQueue, "one end is reliable, and the other isn't");
  }
  const bool send = IsSend(request);
  if ((send || settings_.guards_memory) &&
      settings_.token.value_or(request.queue_key) != request.queue_key) {
    return Refuse(syndrome::kWrongQueueToken, "the token or Q_Key is not its own");
  }
  if (!send && settings_.knows_peer && !settings_.knows_peer(SourceOf(request))) {
    return Refuse(syndrome::kUnknownPeer, "it has no address handle for the sender");
  }
  return kAck;
}

uint8_t Target::CheckMemory(const Packet& request, const Segment& range, Access access) {
  if (range.length == 0) return kAck;
  if (!memory_.Permits(range, access) || !memory_.Admits(range.key, request.queue_key)) {
    return syndrome::kRemoteAccessError;
  }
  const bool present = memory_.PageIn(std::span(&range, 1), range.length, access);
  return present || !settings_.reliable ? kAck : not_ready();
}

uint8_t Target::ExecuteRead(const Packet& request, Step& step) {
  const Segment range = RangeOf(request);
  step.answer = PacketKind::kReadResponse;
  step.source = {
      range.address + request.offset,
      std::min(step.ticket.psns * step.channel->context().mtu, range.length - request.offset),
      range.key};
  return CheckMemory(request, range, Access::kRemoteRead);
}

uint8_t Target::ExecuteAtomic(const Packet& request, Step& step) {
  const Segment word = {request.remote_address, kAtomicSize, request.remote_key};
  if (word.address % kAtomicSize != 0) {
    return Refuse(syndrome::kInvalidRequest, "the address of an atomic is no multiple of 8");
  }
  if (request.combining > static_cast<uint32_t>(Combining::kXor)) {
    return Refuse(syndrome::kInvalidRequest, "there is no such atomic");
  }
  if (const uint8_t code = CheckMemory(request, word, Access::kRemoteAtomic); !IsAck(code)) {
    return code;
  }
  AtomicUpdate update = {.swap_or_add = request.swap_or_add,
                         .compare = std::nullopt,
                         .combining = static_cast<Combining>(request.combining)};
  if (OpcodeOf(request).kind == PacketKind::kCompareSwap) update.compare = request.atomic_value;
  const std::optional<uint64_t> original = memory_.Update(word, update);
  if (!original) return Refuse(syndrome::kRemoteOperationError, "its memory is no longer mapped");
  step.answer = PacketKind::kAtomicAcknowledge;
  step.original = *original;
  return kAck;
}

uint8_t Target::ExecuteMessage(ChannelReceiver& channel, PacketPtr request, Step& step) {
  if (!IsSend(*request)) {
    const Segment range = RangeOf(*request);
    if (const uint8_t code = CheckMemory(*request, range, Access::kRemoteWrite); !IsAck(code)) {
      return code;
    }
    if (!HasFlag(*request, request_flag::kImmediate)) {
      const Placement place = {std::span(&range, 1), request->offset, Access::kRemoteWrite};
      return memory_.Store(place, std::move(request)) ? kAck : syndrome::kRemoteAccessError;
    }
  }
  if (request->payload_size == request->remote_length) {
    whole_.code = Open(whole_, *request);
    return Assemble(whole_, std::move(request), step);
  }

  const AssemblyKey key = {channel.MessageOf(*request), channel.context().route.destination};
  const bool opens = channel.NoteIfNew(key.first, step.ticket.target);
  const auto found = opens ? NewAssembly(key) : assemblies_.find(key);
  if (found == assemblies_.end()) {
    return Refuse(syndrome::kRemoteOperationError, "it was stopped in the middle of the message");
  }
  if (opens) found->second.code = Open(found->second, *request);
  const uint8_t code = Assemble(found->second, std::move(request), step);
  if (step.lands) spare_ = assemblies_.extract(found);
  return code;
}

Target::Assemblies::iterator Target::NewAssembly(const AssemblyKey& key) {
  if (!spare_) return assemblies_.try_emplace(key).first;
  spare_.key() = key;
  return assemblies_.insert(std::move(spare_)).position;
}

// Takes a receive for the message, whichever of its packets this is.
uint8_t Target::Open(Assembly& assembly, const Packet& request) {
  if (!owner_.Claim(assembly.receive)) return not_ready();
  const ReceiveRequest& receive = assembly.receive;
  assembly.missing = request.remote_length;
  assembly.next_offset = 0;
  if (receive.malformed || receive.doom) {
    owner_.OnTrouble(receive.doom ? "an injected fault chose the receive"
                                  : "the receive's entry makes no sense");
    return Spoil(assembly, WorkStatus::kLocalOperation, syndrome::kRemoteOperationError);
  }
  if (!IsSend(request)) return kAck;

  const uint64_t needed = uint64_t{request.remote_length} + settings_.header_room;
  if (needed > receive.length) {
    owner_.OnTrouble(absl::StrCat("the receive has room for ", receive.length,
                                  " bytes, and the message needs ", needed));
    return Spoil(assembly, WorkStatus::kLocalLength, syndrome::kReceiveTooShort);
  }
  const auto permitted = [this](const Segment& segment) {
    return memory_.Permits(segment, Access::kLocalWrite);
  };
  if (!std::ranges::all_of(receive.segments, permitted)) {
    return Spoil(assembly, WorkStatus::kLocalProtection, syndrome::kRemoteOperationError);
  }
  // An unreliable message's store waits for the pages.
  if (memory_.PageIn(receive.segments, needed, Access::kLocalWrite) || !settings_.reliable) {
    return kAck;
  }
  owner_.GiveBack(std::move(assembly.receive));
  return not_ready();
}

uint8_t Target::Assemble(Assembly& assembly, PacketPtr request, Step& step) {
  if (!IsAck(assembly.code)) return assembly.code;
  if (!settings_.reliable && request->offset != assembly.next_offset)
    return syndrome::kSequenceError;
  assembly.next_offset += request->payload_size;
  const bool send = IsSend(*request);
  const uint32_t header_room = send ? settings_.header_room : 0;
  Arrival arrival = {.operation = send ? Operation::kSend : Operation::kWrite,
                     .solicited = request->solicited,
                     .length = request->remote_length + header_room,
                     .source_qp = request->source_qp,
                     .source_host = SourceOf(*request)};
  if (HasFlag(*request, request_flag::kImmediate)) arrival.immediate = request->wide_immediate;

  const Segment range = RangeOf(*request);
  const uint64_t offset = uint64_t{request->offset} + header_room;
  const Placement place = send ? Placement{assembly.receive.segments, offset, Access::kLocalWrite}
                               : Placement{std::span(&range, 1), offset, Access::kRemoteWrite};
  assembly.missing -= std::min<uint64_t>(assembly.missing, request->payload_size);
  if (!memory_.Store(place, std::move(request))) {
    return assembly.code =
               Spoil(assembly, WorkStatus::kLocalProtection, syndrome::kRemoteOperationError);
  }
  step.lands = assembly.missing == 0;
  if (step.lands) Land(assembly, arrival);
  return kAck;
}

// The receive fails in its turn, behind those that are landing.
uint8_t Target::Spoil(Assembly& assembly, WorkStatus status, uint8_t code) {
  Land(assembly, {.status = status});
  steps_.Push({.lands = true});
  ++unsynced_;
  Sync();
  return code;
}

void Target::Land(Assembly& assembly, const Arrival& arrival) {
  Landing& landing = landings_.Extend();
  std::swap(landing.receive, assembly.receive);
  landing.arrival = arrival;
}

void Target::Abandon(ChannelReceiver& channel, uint64_t message) {
  if (assemblies_.empty()) return;
  const auto node = assemblies_.extract({message, channel.context().route.destination});
  if (node && IsAck(node.mapped().code)) owner_.GiveBack(std::move(node.mapped().receive));
}

void Target::Sync() {
  if (unsynced_ == 0) return;
  for (size_t i = steps_.size() - unsynced_; i < steps_.size(); ++i) {
    if (steps_[i].channel != nullptr) steps_[i].channel->OnSyncing();
  }
  syncs_.Push(std::exchange(unsynced_, 0));
  memory_.Sync(*this);
}

void Target::OnSynced(bool stored) {
  if (!stored) return owner_.OnMemoryFault();
  for (uint32_t left = syncs_.Pop(); left > 0; --left) Conclude(true, true);
}

// Of the oldest step.
void Target::Conclude(bool stored, bool goes_on) {
  const Step step = steps_.Pop();
  if (step.lands) {
    const Landing& landing = landings_.front();
    owner_.Complete(landing.receive,
                    stored ? landing.arrival : Arrival{.status = WorkStatus::kLocalProtection});
    landings_.DropFront();
  }
  if (step.channel == nullptr) return;
  if (step.answer == PacketKind::kAtomicAcknowledge) {
    step.channel->OnUpdated(step.ticket, step.original);
  } else if (!stored) {
    step.channel->OnFailed(step.ticket, syndrome::kRemoteOperationError);
  } else if (step.answer == PacketKind::kAcknowledge) {
    step.channel->OnStored(step.ticket);
  } else if (goes_on) {
    step.channel->OnReadable();
    owner_.Respond(*step.channel, step.ticket, step.source);
  } else {
    step.channel->OnFailed(step.ticket, syndrome::kNoSuchQueue);
  }
}

void Target::Stop(bool stored, bool flushes) {
  for (; unsynced_ > 0; --unsynced_) {
    ChannelReceiver* const channel = steps_[steps_.size() - unsynced_].channel;
    if (channel != nullptr) channel->OnSyncing();
  }
  syncs_ = {};
  while (!steps_.empty()) Conclude(stored, false);
  for (auto& [key, assembly] : std::exchange(assemblies_, {})) {
    if (!IsAck(assembly.code)) continue;
    if (flushes) {
      owner_.Complete(assembly.receive, {.status = WorkStatus::kFlushed});
    } else {
      owner_.GiveBack(std::move(assembly.receive));
    }
  }
}

}  // namespace fauxnic::datagram
