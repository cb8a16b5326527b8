#include "verbs_shim/preload/send_builder.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>

#include "verbs_shim/preload/analysers.h"
#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {
namespace {

namespace flag = abi::send_flag;

bool IsLocal(abi::SendOpcode opcode) { return opcode >= abi::SendOpcode::kBind; }

bool Carries(ibv_qp_type type, abi::SendOpcode opcode) {
  if (type == IBV_QPT_UD) return opcode == abi::SendOpcode::kSend;
  return type != IBV_QPT_UC || opcode <= abi::SendOpcode::kWrite || IsLocal(opcode);
}

constexpr const char* kFull = "the send queue is full";

std::byte* DataOf(abi::SendEntry& entry) { return reinterpret_cast<std::byte*>(&entry + 1); }

abi::SendEntry& EntryAt(const QueuePair& qp, uint64_t position) {
  return *reinterpret_cast<abi::SendEntry*>(qp.sends.ring.slot(position));
}

// Counting the entries that are being built.
uint64_t SignalledUntil(const QueuePair& qp) {
  for (uint64_t end = qp.building; end > qp.sends.produced; --end) {
    if ((EntryAt(qp, end - 1).flags & flag::kSignalled) != 0) return end;
  }
  return qp.signalled_until;
}

// Only a completion frees slots, and only a signalled request or an error gives one.
bool CanNeverDrain(const QueuePair& qp) {
  const uint64_t freed = qp.sends.freed.load();
  return qp.sends.produced > freed && qp.building - freed >= qp.sends.ring.depth() &&
         SignalledUntil(qp) <= freed && qp.sends.ring.header().mode.load() == abi::RingMode::kOpen;
}

std::string DescribeFullQueue(const QueuePair& qp) {
  const uint64_t freed = std::min(qp.sends.freed.load(), qp.building);
  uint64_t signalled = 0;
  for (uint64_t position = freed; position < qp.building; ++position) {
    if ((EntryAt(qp, position).flags & flag::kSignalled) != 0) ++signalled;
  }
  std::array<char, 256> text{};
  (void)std::snprintf(
      text.data(), text.size(),
      "all %u slots of the send queue of QP %#x are taken, from work request %" PRIu64 " on; %s",
      qp.sends.ring.depth(), qp.verbs.qp_base.qp_num,
      freed < qp.building ? EntryAt(qp, freed).id : 0,
      signalled == 0
          ? "none is signalled, so no completion can ever free them"
          : (std::to_string(signalled) + " signalled, whose completions free them once polled")
                .c_str());
  return text.data();
}

}  // namespace

// A forked child takes no lock, since another thread may have held it at the fork.
void SendBuilder::Start(abi::Verb verb) {
  const int fault = qp_.context->Admit(verb, qp_.verbs.qp_base.qp_num);
  if (!qp_.context->inherited()) qp_.sends.mutex.lock();
  qp_.building = qp_.sends.produced;
  qp_.build_error = qp_.context->CheckFabric();
  qp_.build_cause = nullptr;
  if (fault != 0) Refuse(fault, kInjected);
  if (error() != 0) return;
  if (!qp_.has_queues() || qp_.sends.ring.header().mode.load() == abi::RingMode::kClosed) {
    Refuse(EINVAL, "the QP has no send queue, or isn't yet in the state RTS");
  }
}

void SendBuilder::ShowToChecker() const {
  for (uint64_t position = qp_.sends.produced; position < qp_.building; ++position) {
    abi::SendEntry& entry = EntryAt(qp_, position);
    const bool has_segments = (entry.flags & flag::kInline) == 0 && !IsLocal(entry.opcode);
    qp_.sends.checker->OnPosting(
        {.queue = qp_.sends.ring.header(),
         .position = position,
         .qp = qp_.verbs.qp_base.qp_num,
         .id = entry.id,
         .send = &entry,
         .segments = {reinterpret_cast<const abi::DataSegment*>(DataOf(entry)),
                      has_segments ? entry.size : size_t{0}}});
  }
}

int SendBuilder::Commit() {
  int failure = 0;
  if (qp_.building != qp_.sends.produced) {
    const int64_t work_ps = Spend(&channel::HostCosts::post_ps, qp_.building - qp_.sends.produced) +
                            Spend(&channel::HostCosts::doorbell_ps);
    if (qp_.sends.checker != nullptr) ShowToChecker();
    qp_.signalled_until = SignalledUntil(qp_);
    const uint64_t first = std::exchange(qp_.sends.produced, qp_.building);
    analysers::NotePosting();
    failure = qp_.context->RingDoorbell(abi::DoorbellKind::kSend, qp_.verbs.qp_base.qp_num,
                                        qp_.building, work_ps);
    qp_.context->courier.Note(qp_.sends, first);
  }
  Abort();
  return failure;
}

void SendBuilder::Abort() {
  if (!qp_.context->inherited()) qp_.sends.mutex.unlock();
}

void SendBuilder::Refuse(int error, const char* cause) {
  if (qp_.build_error != 0) return;
  qp_.build_error = error;
  qp_.build_cause = cause;
}

void SendBuilder::Explain(abi::Verb verb) const {
  const bool full = qp_.build_cause == kFull;
  if (full && qp_.sends.checker != nullptr && CanNeverDrain(qp_)) {
    qp_.sends.checker->Accuse(channel::Flaw::kUndrainableQueue, DescribeFullQueue(qp_));
  }
  if (const uint64_t ordinal = CountRefusal(qp_.context->scrutiny(), verb, error())) {
    shim::Explain(qp_.context->host(), verb, error(),
                  full ? DescribeFullQueue(qp_).c_str() : qp_.build_cause, ordinal);
  }
}

void SendBuilder::Add(abi::SendOpcode opcode, uint64_t id, unsigned send_flags,
                      const void* call_site) {
  if (!Carries(qp_.verbs.qp_base.qp_type, opcode))
    Refuse(EINVAL, "this type of QP doesn't have that operation");
  if ((send_flags & IBV_SEND_IP_CSUM) != 0) Refuse(EOPNOTSUPP, "there is no checksum offload");
  if (!qp_.sends.HasRoomAt(qp_.building)) Refuse(ENOMEM, kFull);
  if (error() != 0) return;

  uint8_t flags = 0;
  if (qp_.signal_all || (send_flags & IBV_SEND_SIGNALED) != 0) flags |= flag::kSignalled;
  if ((send_flags & IBV_SEND_SOLICITED) != 0) flags |= flag::kSolicited;
  if ((send_flags & IBV_SEND_FENCE) != 0) flags |= flag::kFenced;
  *reinterpret_cast<abi::SendEntry*>(qp_.sends.ring.slot(qp_.building++)) = {
      .id = id,
      .tag = reinterpret_cast<uint64_t>(call_site),
      .opcode = opcode,
      .flags = flags,
      .size = 0,
      .immediate = 0,
      .datagram = {}};
}

abi::SendEntry* SendBuilder::Latest() {
  if (qp_.building == qp_.sends.produced) Refuse(EINVAL, "a setter came before any operation");
  if (error() != 0) return nullptr;
  return reinterpret_cast<abi::SendEntry*>(qp_.sends.ring.slot(qp_.building - 1));
}

void SendBuilder::SetImmediate(uint32_t big_endian) {
  if (abi::SendEntry* entry = Latest()) {
    entry->flags |= flag::kImmediate;
    entry->immediate = be32toh(big_endian);
  }
}

void SendBuilder::SetRemote(const abi::RemoteAccess& remote) {
  if (abi::SendEntry* entry = Latest()) entry->remote = remote;
}

// The unreliable services have no opcodes for a send that invalidates.
void SendBuilder::SetInvalidation(uint32_t key) {
  abi::SendEntry* const entry = Latest();
  if (entry == nullptr) return;
  const ibv_qp_type type = qp_.verbs.qp_base.qp_type;
  if (IsLocal(entry->opcode)) {
    entry->window.key = key;
  } else if (type == IBV_QPT_UC || type == IBV_QPT_UD) {
    Refuse(EINVAL, "only RC and XRC can send with an invalidation");
  } else {
    entry->flags |= flag::kInvalidate;
    entry->remote.key = key;
  }
}

// Only a key's lowest byte is the program's to choose.
void SendBuilder::SetBinding(const ibv_mw* mw, ibv_mw_type type, uint32_t key,
                             const ibv_mw_bind_info& target) {
  constexpr uint32_t kChosen = 0xff;
  if (mw == nullptr || mw->type != type || (target.mr == nullptr && target.length > 0)) {
    Refuse(EINVAL, "the window is of the other type, or there is no region to bind it to");
  } else if (abi::SendEntry* entry = Latest()) {
    entry->window = {
        .address = target.addr,
        .length = target.length,
        .key = (mw->rkey & ~kChosen) | (key & kChosen),
        .region_key = target.mr != nullptr ? target.mr->lkey : 0,
        .rights = static_cast<uint8_t>(target.mw_access_flags),
        .zero_based = static_cast<uint8_t>(target.mw_access_flags & IBV_ACCESS_ZERO_BASED)};
  }
}

// It rides in the entry itself, so it needs no room for inline data.
void SendBuilder::SetAtomicWord(const void* word) {
  if (abi::SendEntry* entry = Latest()) {
    entry->flags |= flag::kInline;
    std::memcpy(&entry->remote.swap_or_add, word, sizeof(uint64_t));
  }
}

void SendBuilder::SetRemoteSrq(uint32_t number) {
  if (qp_.verbs.qp_base.qp_type != IBV_QPT_XRC_SEND) Refuse(EINVAL, "only XRC names a remote SRQ");
  abi::SendEntry* const entry = Latest();
  if (entry != nullptr && !IsLocal(entry->opcode)) entry->remote.srq = number;
}

void SendBuilder::SetDatagramAddress(ibv_ah* ah, uint32_t qp, uint32_t queue_key) {
  const ibv_qp& verbs = qp_.verbs.qp_base;
  if (ah == nullptr || ah->context != verbs.context || verbs.qp_type != IBV_QPT_UD) {
    Refuse(EINVAL, "a datagram needs a UD QP, and an address handle of its context");
  } else if (abi::SendEntry* entry = Latest()) {
    entry->datagram = {.vector = Own<AddressHandle>(ah).vector, .qp = qp, .queue_key = queue_key};
  }
}

void SendBuilder::SetSegments(const ibv_sge* segments, size_t count) {
  if (count > qp_.sends.max_segments) Refuse(EINVAL, "it has more SGEs than the QP's max_send_sge");
  if (abi::SendEntry* entry = Latest()) {
    entry->size = static_cast<uint16_t>(count);
    if (count > 0) std::memcpy(DataOf(*entry), segments, count * sizeof(ibv_sge));
    if (count == 1) {
      reinterpret_cast<abi::LoneSegment*>(DataOf(*entry))
          ->enclosed.store(0, std::memory_order_relaxed);
    }
  }
}

void SendBuilder::AppendInline(const void* data, size_t size) {
  abi::SendEntry* const entry = Latest();
  if (entry == nullptr) return;
  if (entry->size > qp_.max_inline || size > qp_.max_inline - entry->size ||
      entry->opcode > abi::SendOpcode::kWrite) {
    Refuse(EINVAL, "inline data is only for sends and writes, of at most the QP's max_inline_data");
    return;
  }
  if (size > 0) std::memcpy(DataOf(*entry) + entry->size, data, size);
  entry->flags |= flag::kInline;
  entry->size += static_cast<uint16_t>(size);
}

}  // namespace fauxnic::shim
