// Completion queues, through both the classic and the extended calls, and events.

#include <endian.h>

#include <span>
#include <utility>

#include "verbs_shim/hook/registry.h"
#include "verbs_shim/recorder/journal.h"
#include "verbs_shim/recorder/provider.h"

namespace fauxnic::recorder {
namespace {

struct Poller {
  decltype(ibv_cq_ex::start_poll) start_poll;
  decltype(ibv_cq_ex::next_poll) next_poll;
  uint64_t fields;  // That may be read.
};

constinit Registry<Poller> pollers;

void NoteCompletions(RingWriter& ring, const void* cq, std::span<const ibv_wc> completions) {
  const int64_t now_ns = MonotonicNanoseconds();
  for (const ibv_wc& wc : completions) {
    ring.Append(entry::Completion{.cq = AddressOf(cq),
                                  .wr_id = wc.wr_id,
                                  .immediate = be32toh(wc.imm_data),
                                  .waited_ns = EndWait(now_ns),
                                  .status = wc.status,
                                  .opcode = wc.opcode,
                                  .flags = wc.wc_flags,
                                  .byte_len = wc.byte_len,
                                  .qpn = wc.qp_num,
                                  .src_qp = wc.src_qp,
                                  .vendor_err = wc.vendor_err,
                                  .tells_only_side = 0},
                now_ns);
  }
  ring.Settle();
}

// It reads only what verbs defines for this completion.
ibv_wc ReadCurrent(ibv_cq_ex* cq, uint64_t fields) {
  const auto may_read = [fields](uint64_t field) { return (fields & field) != 0; };
  ibv_wc wc{};
  wc.wr_id = cq->wr_id;
  wc.status = cq->status;
  if (may_read(IBV_WC_EX_WITH_QP_NUM)) wc.qp_num = cq->read_qp_num(cq);
  if (wc.status != IBV_WC_SUCCESS) {
    wc.vendor_err = cq->read_vendor_err(cq);
    return wc;
  }
  wc.opcode = cq->read_opcode(cq);
  if ((wc.opcode & IBV_WC_RECV) == 0) return wc;
  wc.wc_flags = cq->read_wc_flags(cq);
  if (may_read(IBV_WC_EX_WITH_BYTE_LEN)) wc.byte_len = cq->read_byte_len(cq);
  if (may_read(IBV_WC_EX_WITH_SRC_QP)) wc.src_qp = cq->read_src_qp(cq);
  if (may_read(IBV_WC_EX_WITH_IMM) && (wc.wc_flags & IBV_WC_WITH_IMM) != 0) {
    wc.imm_data = cq->read_imm_data(cq);
  }
  return wc;
}

// It needs no turn, since the provider keeps the queue locked until the poll is ended.
template <auto Step, typename... Arguments>
int PollOne(ibv_cq_ex* cq, Arguments... arguments) {
  const Poller& poller = pollers[cq];
  RingWriter* const ring = ThreadRing();
  if (ring != nullptr) BeginWait();
  const int result = (poller.*Step)(cq, arguments...);
  if (result == 0 && ring != nullptr) {
    const ibv_wc wc = ReadCurrent(cq, poller.fields);
    NoteCompletions(*ring, cq, {&wc, 1});
  }
  return result;
}

template <typename Cq>
Cq* NoteCq(Cq* cq, const ibv_context* context, uint32_t depth) {
  return NoteMaking(cq, entry::CreateCq{.cq = AddressOf(cq),
                                        .context = AddressOf(context),
                                        .cqe = cq != nullptr ? cq->cqe : depth});
}

Address SubjectOf(const ibv_async_event& event, const ibv_context* context) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR: return AddressOf(event.element.cq);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return AddressOf(event.element.qp);
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED: return AddressOf(event.element.srq);
    default: return AddressOf(context);
  }
}

}  // namespace

ibv_cq* CreateCq(ibv_context* context, int depth, ibv_comp_channel* channel, int vector) {
  return NoteCq(Introduced(context).create_cq(context, depth, channel, vector), context, depth);
}

// The trace needs fields that the program may not have asked for.
ibv_cq_ex* CreateCqExBy(ibv_context* context, ibv_cq_init_attr_ex* attributes,
                        const std::function<ibv_cq_ex*()>& create) {
  const uint64_t asked = attributes->wc_flags;
  attributes->wc_flags |=
      IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM | IBV_WC_EX_WITH_SRC_QP;
  ibv_cq_ex* cq = create();
  const uint64_t widened = std::exchange(attributes->wc_flags, asked);
  const uint64_t fields = cq != nullptr ? widened : asked;
  if (cq == nullptr) cq = create();
  if (cq != nullptr) {
    pollers[cq] = {.start_poll = cq->start_poll, .next_poll = cq->next_poll, .fields = fields};
    cq->start_poll = PollOne<&Poller::start_poll>;
    cq->next_poll = PollOne<&Poller::next_poll>;
  }
  return NoteCq(cq, context, attributes->cqe);
}

ibv_cq_ex* CreateCqEx(ibv_context* context, ibv_cq_init_attr_ex* attributes) {
  const auto create = Introduced(context).create_cq_ex;
  return CreateCqExBy(context, attributes, [&] { return create(context, attributes); });
}

int ResizeCq(ibv_cq* cq, int depth) {
  const int result = ProviderOf(cq->context).resize_cq(cq, depth);
  Note(entry::ResizeCq{AddressOf(cq), static_cast<uint32_t>(result == 0 ? cq->cqe : depth)},
       ErrorOf(result));
  return result;
}

int DestroyCq(ibv_cq* cq) { return AttemptDestruction(cq, ProviderOf(cq->context).destroy_cq); }

int PollCq(ibv_cq* cq, int capacity, ibv_wc* completions) {
  const auto poll = ProviderOf(cq->context).poll_cq;
  RingWriter* const ring = ThreadRing();
  if (ring == nullptr) return poll(cq, capacity, completions);
  BeginWait();
  const Turn turn(cq);
  const int count = poll(cq, capacity, completions);
  if (count > 0) NoteCompletions(*ring, cq, std::span(completions, count));
  return count;
}

int ReqNotifyCq(ibv_cq* cq, int solicited_only) {
  return Attempt(entry::ArmCq{AddressOf(cq), solicited_only != 0},
                 [&] { return ProviderOf(cq->context).req_notify_cq(cq, solicited_only); });
}

void OnCqEvent(ibv_cq* cq) {
  ProviderOf(cq->context).cq_event(cq);
  Note(entry::CqEvent{AddressOf(cq)});
}

void OnAsyncEvent(ibv_context* context, ibv_async_event* event) {
  Introduced(context).async_event(context, event);
  Note(entry::AsyncEvent{SubjectOf(*event, context), event->event_type});
}

}  // namespace fauxnic::recorder
