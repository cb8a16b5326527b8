#include "sim/model_trace/jetty_recorder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "sim/model_trace/work_lines.h"

namespace fauxnic {
namespace {

// A scenario's timeout is that of an attribute, times its tries.
void SetTimeout(trace::ModifyQp& line, Time timeout) {
  constexpr int kLongest = 31;
  const auto units = static_cast<uint64_t>(timeout / 4096ns);
  const int exponent = std::min(std::countr_zero(units), kLongest);
  line.timeout = exponent;
  line.retry_cnt = (units >> exponent) - 1;
}

}  // namespace

JettyRecorder::JettyRecorder(RunRecorder& run, const Objects& objects)
    : run_(run),
      process_(run.NewProcess()),
      context_(run.NewHandle()),
      pd_(run.NewHandle()),
      srq_(run.NewHandle()),
      jetty_(run.NewHandle()) {
  const trace::Handle cq = run.NewHandle();
  const QpId& id = objects.jetty.id();
  run.Write(process_, trace::Open{.id = context_, .gids = {GidOf(id.host, 0)}});
  run.Write(process_, trace::AllocPd{.id = pd_, .context = context_});
  Register(objects.buffers, std::nullopt);
  run.Write(process_,
            trace::CreateCq{
                .id = cq, .context = context_, .cqe = objects.send_depth + objects.receive_depth});
  run.Write(process_, trace::CreateSrq{.id = srq_, .pd = pd_, .max_wr = objects.receive_depth});
  run.Write(process_, trace::CreateQp{.id = jetty_,
                                      .type = trace::kJetty,
                                      .qpn = id.number,
                                      .pd = pd_,
                                      .send_cq = cq,
                                      .recv_cq = cq,
                                      .srq = srq_,
                                      .max_send_wr = objects.send_depth});
  trace::ModifyQp start;
  start.qp = jetty_;
  start.state = IBV_QPS_RTS;
  start.min_rnr_timer = objects.min_rnr_timer;
  SetTimeout(start, objects.jetty.settings().timeout);
  run.Write(process_, start);
}

JettyRecorder::~JettyRecorder() { run_.Write(process_, trace::Destroy{.id = context_}); }

void JettyRecorder::Register(const MemoryRegion& region, std::optional<uint32_t> parent) {
  const trace::Handle id = regions_[region.key()] = run_.NewHandle();
  run_.Write(parent.value_or(process_), RegistrationOf(region, pd_, id));
}

void JettyRecorder::Deregister(const MemoryRegion& region) {
  run_.Write(process_, trace::Destroy{.id = regions_.extract(region.key()).mapped()});
}

trace::Handle JettyRecorder::AddressOf(const IpAddress& host) {
  trace::Handle& address = addresses_[host];
  if (address == trace::kNoHandle) {
    address = run_.NewHandle();
    run_.Write(process_, trace::CreateAh{{.dgid = host}, address, pd_});
  }
  return address;
}

void JettyRecorder::Post(const SendRequest& request, bool more) {
  trace::PostSend line = LineOf(request, jetty_, more);
  line.ah = AddressOf(request.datagram.route.destination);
  line.remote_qpn = request.datagram.qp;
  if (request.completes_in_order) line.flags |= trace::kCompletesInOrder;
  if (request.immediate) {
    line.opcode = IBV_WR_SEND_WITH_IMM;
    line.immediate = *request.immediate;
  }
  run_.Write(process_, std::move(line));
}

void JettyRecorder::Post(const ReceiveRequest& request) {
  trace::PostRecv line = LineOf(request);
  line.srq = srq_;
  run_.Write(process_, std::move(line));
}

void JettyRecorder::Poll(const Completion& completion) {
  trace::Completion line = LineOf(completion, jetty_);
  if (completion.receive) line.opcode = IBV_WC_RECV;
  if (line.byte_len) {
    line.immediate = completion.detail.immediate;
    line.src_qp = completion.detail.source_qp;
  }
  run_.Write(process_, line);
}

}  // namespace fauxnic
