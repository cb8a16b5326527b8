#include "verbs_shim/preload/send_builder.h"

#include <endian.h>

#include <cerrno>
#include <cstring>

#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {
namespace {

namespace flag = abi::send_flag;

bool IsLocal(abi::SendOpcode opcode) { return opcode >= abi::SendOpcode::kBind; }

bool Carries(ibv_qp_type type, abi::SendOpcode opcode) {
  if (type == IBV_QPT_UD) return opcode == abi::SendOpcode::kSend;
  return type != IBV_QPT_UC || opcode <= abi::SendOpcode::kWrite || IsLocal(opcode);
}

std::byte* DataOf(abi::SendEntry& entry) { return reinterpret_cast<std::byte*>(&entry + 1); }

}  // namespace

// A forked child takes no lock, since another thread may have held it at the fork.
void SendBuilder::Start() {
  if (!qp_.context->inherited()) qp_.sends.mutex.lock();
  qp_.building = qp_.sends.produced;
  qp_.build_error = qp_.context->CheckFabric();
  if (error() != 0) return;
  if (!qp_.has_queues() || qp_.sends.ring.header().mode.load() == abi::RingMode::kClosed) {
    Refuse(EINVAL);
  }
}

int SendBuilder::Commit() {
  int failure = 0;
  if (qp_.building != qp_.sends.produced) {
    const int64_t work_ps = Spend(&channel::HostCosts::post_ps, qp_.building - qp_.sends.produced) +
                            Spend(&channel::HostCosts::doorbell_ps);
    qp_.sends.produced = qp_.building;
    failure = qp_.context->RingDoorbell(abi::DoorbellKind::kSend, qp_.verbs.qp_base.qp_num,
                                        qp_.building, work_ps);
  }
  Abort();
  return failure;
}

void SendBuilder::Abort() {
  if (!qp_.context->inherited()) qp_.sends.mutex.unlock();
}

void SendBuilder::Refuse(int error) {
  if (qp_.build_error == 0) qp_.build_error = error;
}

void SendBuilder::Add(abi::SendOpcode opcode, uint64_t id, unsigned send_flags,
                      const void* call_site) {
  if (!Carries(qp_.verbs.qp_base.qp_type, opcode)) Refuse(EINVAL);
  if ((send_flags & IBV_SEND_IP_CSUM) != 0) Refuse(EOPNOTSUPP);
  if (!qp_.sends.HasRoomAt(qp_.building)) Refuse(ENOMEM);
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
  if (qp_.building == qp_.sends.produced) Refuse(EINVAL);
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
    Refuse(EINVAL);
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
    Refuse(EINVAL);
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
  if (qp_.verbs.qp_base.qp_type != IBV_QPT_XRC_SEND) Refuse(EINVAL);
  abi::SendEntry* const entry = Latest();
  if (entry != nullptr && !IsLocal(entry->opcode)) entry->remote.srq = number;
}

void SendBuilder::SetDatagramAddress(ibv_ah* ah, uint32_t qp, uint32_t queue_key) {
  const ibv_qp& verbs = qp_.verbs.qp_base;
  if (ah == nullptr || ah->context != verbs.context || verbs.qp_type != IBV_QPT_UD) {
    Refuse(EINVAL);
  } else if (abi::SendEntry* entry = Latest()) {
    entry->datagram = {.vector = Own<AddressHandle>(ah).vector, .qp = qp, .queue_key = queue_key};
  }
}

void SendBuilder::SetSegments(const ibv_sge* segments, size_t count) {
  if (count > qp_.sends.max_segments) Refuse(EINVAL);
  if (abi::SendEntry* entry = Latest()) {
    entry->size = static_cast<uint16_t>(count);
    if (count > 0) std::memcpy(DataOf(*entry), segments, count * sizeof(ibv_sge));
  }
}

void SendBuilder::AppendInline(const void* data, size_t size) {
  abi::SendEntry* const entry = Latest();
  if (entry == nullptr) return;
  if (entry->size > qp_.max_inline || size > qp_.max_inline - entry->size ||
      entry->opcode > abi::SendOpcode::kWrite) {
    Refuse(EINVAL);
    return;
  }
  if (size > 0) std::memcpy(DataOf(*entry) + entry->size, data, size);
  entry->flags |= flag::kInline;
  entry->size += static_cast<uint16_t>(size);
}

}  // namespace fauxnic::shim
