#include "verbs_shim/preload/send_builder.h"

#include <endian.h>

#include <cerrno>
#include <cstring>

#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {
namespace {

namespace flag = abi::send_flag;

bool Carries(ibv_qp_type type, abi::SendOpcode opcode) {
  if (type == IBV_QPT_UD) return opcode == abi::SendOpcode::kSend;
  return type == IBV_QPT_RC || opcode <= abi::SendOpcode::kWrite;
}

std::byte* DataOf(abi::SendEntry& entry) { return reinterpret_cast<std::byte*>(&entry + 1); }

}  // namespace

// A forked child takes no lock, since another thread may have held it at the fork.
void SendBuilder::Start() {
  if (!qp_.context->inherited()) qp_.sends.mutex.lock();
  qp_.building = qp_.sends.produced;
  qp_.build_error = qp_.context->CheckFabric();
  if (error() == 0 && qp_.sends.ring.header().mode.load() == abi::RingMode::kClosed) Refuse(EINVAL);
}

int SendBuilder::Commit() {
  int failure = 0;
  if (qp_.building != qp_.sends.produced) {
    qp_.sends.produced = qp_.building;
    failure =
        qp_.context->RingDoorbell(abi::DoorbellKind::kSend, qp_.verbs.qp_base.qp_num, qp_.building);
    NoteProgress();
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
