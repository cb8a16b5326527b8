#pragma once

#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>

#include "nic_model/abi/rings.h"
#include "verbs_shim/preload/objects.h"

namespace fauxnic::shim {

// Writes send entries, for ibv_post_send and the ibv_wr_* calls alike. Its state is the queue
// pair's, so it can be made afresh for each call. After an error, it writes nothing more.
class SendBuilder {
 public:
  explicit SendBuilder(QueuePair& qp) : qp_(qp) {}

  // Locks the queue until Commit or Abort.
  void Start(abi::Verb verb = abi::Verb::kPostSend);
  // Rings for the entries, and returns an errno value if that fails.
  int Commit();
  void Abort();

  int error() const { return qp_.build_error; }
  void Refuse(int error, const char* cause);
  // Tells the user of the error, while the queue is still locked.
  void Explain(abi::Verb verb) const;

  // Begins an entry with no data. The setters apply to the latest one.
  void Add(abi::SendOpcode opcode, uint64_t id, unsigned send_flags, const void* call_site);
  void SetImmediate(uint32_t big_endian);
  void SetRemote(const abi::RemoteAccess& remote);
  void SetInvalidation(uint32_t key);
  void SetBinding(const ibv_mw* mw, ibv_mw_type type, uint32_t key, const ibv_mw_bind_info& target);
  void SetAtomicWord(const void* word);
  void SetRemoteSrq(uint32_t number);
  void SetDatagramAddress(ibv_ah* ah, uint32_t qp, uint32_t queue_key);
  void SetSegments(const ibv_sge* segments, size_t count);
  void AppendInline(const void* data, size_t size);

 private:
  // Null after an error.
  abi::SendEntry* Latest();
  void ShowToChecker() const;

  QueuePair& qp_;
};

}  // namespace fauxnic::shim
