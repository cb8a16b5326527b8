// Tells the fabric, and the checker, of the entries that libefa has written.

#include <array>
#include <span>

#include "verbs_shim/preload/analysers.h"
#include "verbs_shim/preload/efa/objects.h"
#include "verbs_shim/preload/efa/provider.h"

namespace fauxnic::shim::efa {
namespace {

using abi::Verb;

int Admission(Qp& qp, Verb verb) {
  if (const int fault = qp.context.Admit(verb, qp.number)) return fault;
  return Result(qp.context.CheckFabric(), nullptr);
}

// Notes why libefa has given this result.
int OfLibefa(int error, const char* rules) {
  if (error == 0) return 0;
  return Result(error, error == ENOMEM
                           ? "the queue is full; a slot is free once its completion has been polled"
                           : rules);
}

constexpr const char* kSendRules =
    "libefa wants a QP in RTS, and a signalled request with no other flag but IBV_SEND_INLINE, "
    "whose operation, SGEs and inline data the QP was made for";
constexpr const char* kReceiveRules =
    "libefa wants a QP that isn't in RESET or ERR, and no more SGEs than it was made for";

int Explained(const Qp& qp, Verb verb, int error) {
  if (error != 0) qp.context.Explain(verb, error);
  return Result(error);
}

void ShowToChecker(Qp::Queue& queue, channel::Checker& checker, uint16_t request,
                   const channel::Checker::Post& post) {
  queue.positions[request % queue.positions.size()] = post.position;
  checker.OnPosting(post);
}

void ShowSend(Qp& qp, const abi::efa::SendEntry& entry, abi::SendEntry& note) {
  using abi::SendOpcode;
  constexpr std::array kOpcodes = {SendOpcode::kSend, SendOpcode::kRead, SendOpcode::kWrite};
  note.opcode = kOpcodes[static_cast<size_t>(entry.opcode())];
  note.flags = abi::send_flag::kSignalled;
  note.witness = {};
  std::array<abi::DataSegment, abi::efa::kMaxSendSegments> segments{};
  const size_t count = entry.is_inline() ? 0 : entry.size;
  for (size_t i = 0; i < count; ++i) {
    const abi::efa::Buffer& buffer = entry.buffers[entry.first_local() + i];
    segments[i] = {buffer.address, buffer.length, buffer.key};
  }
  ShowToChecker(qp.sends, *qp.context.checker(), entry.request,
                {.queue = qp.memory.page().sends,
                 .position = qp.sends.produced,
                 .qp = qp.number,
                 .id = note.id,
                 .send = &note,
                 .segments = std::span(segments).first(count),
                 .order = channel::Checker::Order::kMayOvertake});
}

// For the requests up to libefa's doorbell, whose origins are in `building`.
int RingSendDoorbell(Qp& qp) {
  const auto count = static_cast<uint16_t>(qp.memory.page().send_doorbell - qp.send_entries);
  if (count == 0) return 0;
  for (const Qp::Origin& origin : std::span(qp.building).first(count)) {
    const abi::efa::SendEntry& entry = qp.memory.send(qp.send_entries++);
    abi::SendEntry& note = qp.memory.send_note(entry.request);
    note.id = origin.id;
    note.tag = reinterpret_cast<uint64_t>(origin.call_site);
    if (qp.context.checker() != nullptr) ShowSend(qp, entry, note);
    ++qp.sends.produced;
  }
  const int64_t work_ps =
      Spend(&channel::HostCosts::post_ps, count) + Spend(&channel::HostCosts::doorbell_ps);
  analysers::NotePosting();
  return qp.context.RingDoorbell(abi::DoorbellKind::kSend, qp.number, qp.sends.produced, work_ps);
}

// libefa writes nothing for a request without buffers.
void PublishReceives(Qp& qp, const ibv_recv_wr* request) {
  channel::efa::QpPage& page = qp.memory.page();
  const uint64_t first = qp.receives.produced;
  for (; qp.receive_entries != page.receive_doorbell; request = request->next) {
    if (request->num_sge == 0) continue;
    const uint16_t number = qp.memory.receive(qp.receive_entries).request;
    qp.memory.receive_id(number) = request->wr_id;
    if (channel::Checker* const checker = qp.context.checker()) {
      ShowToChecker(qp.receives, *checker, number,
                    {.queue = page.receives,
                     .position = qp.receives.produced,
                     .qp = qp.number,
                     .id = request->wr_id,
                     .send = nullptr,
                     .segments = {reinterpret_cast<const abi::DataSegment*>(request->sg_list),
                                  static_cast<size_t>(request->num_sge)}});
    }
    qp.receive_entries += request->num_sge;
    ++qp.receives.produced;
  }
  analysers::NotePosting();
  page.receives.produced.store(qp.receives.produced);
  Spend(&channel::HostCosts::post_ps, qp.receives.produced - first);
  if (page.receives.mode.load() == abi::RingMode::kFlushing) {
    qp.context.RingDoorbell(abi::DoorbellKind::kReceive, qp.number, qp.receives.produced);
  }
}

// A forked child takes no lock, since another thread may have held it at the fork.
void Start(ibv_qp_ex* verbs) {
  Qp& qp = Qp::Of(verbs);
  const int refusal = Admission(qp, Verb::kPostSend);
  if (!qp.context.inherited()) qp.sends.mutex.lock();
  qp.refusal = refusal;
  qp.refusal_cause = TakeCause();
  qp.building.clear();
  qp.stock.wr_start(verbs);
}

template <auto Function, typename... Rest>
void Add(ibv_qp_ex* verbs, Rest... rest) {
  Qp& qp = Qp::Of(verbs);
  qp.building.push_back({verbs->wr_id, __builtin_return_address(0)});
  (qp.stock.*Function)(verbs, rest...);
}

void Abort(ibv_qp_ex* verbs) {
  Qp& qp = Qp::Of(verbs);
  qp.stock.wr_abort(verbs);
  if (!qp.context.inherited()) qp.sends.mutex.unlock();
}

int Complete(ibv_qp_ex* verbs) {
  Qp& qp = Qp::Of(verbs);
  int error = qp.refusal;
  if (error != 0) {
    Because(qp.refusal_cause);
    Abort(verbs);
  } else {
    const std::lock_guard lock(qp.sends.mutex, std::adopt_lock);
    error = OfLibefa(qp.stock.wr_complete(verbs), kSendRules);
    if (error == 0) error = RingSendDoorbell(qp);
  }
  return Explained(qp, Verb::kPostSend, error);
}

// The library's structure may be shorter than our headers say, so only these fields are touched.
template <auto Function>
void Replace(Qp& qp, ibv_qp_ex& verbs, std::remove_reference_t<decltype(verbs.*Function)> ours) {
  if (verbs.*Function != nullptr) qp.stock.*Function = std::exchange(verbs.*Function, ours);
}

template <auto... Functions>
void ReplaceOperations(Qp& qp, ibv_qp_ex& verbs) {
  (Replace<Functions>(qp, verbs, Add<Functions>), ...);
}

}  // namespace

int PostSend(ibv_qp* verbs, ibv_send_wr* first, ibv_send_wr** bad_request) {
  Qp& qp = Qp::Of(verbs);
  ibv_send_wr* refused = first;
  int error = Admission(qp, Verb::kPostSend);
  if (error == 0) {
    const std::lock_guard lock(qp.sends.mutex);
    error = OfLibefa(stock_operations.post_send(verbs, first, &refused), kSendRules);
    qp.building.clear();
    for (const ibv_send_wr* one = first; one != (error != 0 ? refused : nullptr); one = one->next) {
      qp.building.push_back({one->wr_id, __builtin_return_address(0)});
    }
    if (const int failure = RingSendDoorbell(qp)) {
      error = Result(failure, nullptr);
      refused = first;
    }
  }
  if (error != 0 && bad_request != nullptr) *bad_request = refused;
  return Explained(qp, Verb::kPostSend, error);
}

int PostRecv(ibv_qp* verbs, ibv_recv_wr* first, ibv_recv_wr** bad_request) {
  Qp& qp = Qp::Of(verbs);
  ibv_recv_wr* refused = first;
  int error = Admission(qp, Verb::kPostRecv);
  if (error == 0) {
    const std::lock_guard lock(qp.receives.mutex);
    error = OfLibefa(stock_operations.post_recv(verbs, first, &refused), kReceiveRules);
    PublishReceives(qp, first);
  }
  if (error != 0 && bad_request != nullptr) *bad_request = refused;
  return Explained(qp, Verb::kPostRecv, error);
}

ibv_qp* WrapFunctionsOf(ibv_qp* verbs) {
  if (verbs == nullptr || Qp::Of(verbs).wrapped.exchange(true)) return verbs;
  Qp& qp = Qp::Of(verbs);
  auto& extended = *reinterpret_cast<ibv_qp_ex*>(verbs);
  Replace<&ibv_qp_ex::wr_start>(qp, extended, Start);
  Replace<&ibv_qp_ex::wr_abort>(qp, extended, Abort);
  Replace<&ibv_qp_ex::wr_complete>(qp, extended, Complete);
  ReplaceOperations<&ibv_qp_ex::wr_send, &ibv_qp_ex::wr_send_imm, &ibv_qp_ex::wr_rdma_read,
                    &ibv_qp_ex::wr_rdma_write, &ibv_qp_ex::wr_rdma_write_imm>(qp, extended);
  return verbs;
}

}  // namespace fauxnic::shim::efa
