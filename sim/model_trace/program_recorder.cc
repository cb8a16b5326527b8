#include "sim/model_trace/program_recorder.h"

#include <algorithm>
#include <utility>

#include "sim/model_trace/work_lines.h"

namespace fauxnic {

ProgramRecorder::ProgramRecorder(RunRecorder& run, const Objects& objects,
                                 std::optional<uint32_t> parent)
    : run_(run), id_(objects.qp), process_(run.NewProcess()), context_(run.NewHandle()) {
  const trace::Handle pd = run.NewHandle();
  const trace::Handle mr = run.NewHandle();
  const trace::Handle cq = run.NewHandle();
  qp_ = run.NewHandle();
  run.Write(parent.value_or(process_), trace::Open{.id = context_, .gids = {GidOf(id_.host, 0)}});
  run.Write(process_, trace::AllocPd{.id = pd, .context = context_});
  run.Write(process_, RegistrationOf(objects.region, pd, mr));
  run.Write(process_,
            trace::CreateCq{
                .id = cq, .context = context_, .cqe = objects.send_depth + objects.receive_depth});
  run.Write(process_, trace::CreateQp{.id = qp_,
                                      .qpn = id_.number,
                                      .pd = pd,
                                      .send_cq = cq,
                                      .recv_cq = cq,
                                      .max_send_wr = objects.send_depth,
                                      .max_recv_wr = objects.receive_depth,
                                      .max_inline_data = objects.max_inline,
                                      .name = objects.name});
  run.Follow(id_, process_, qp_);
}

ProgramRecorder::~ProgramRecorder() {
  run_.Forget(id_);
  run_.Write(process_, trace::Destroy{.id = context_});
}

void ProgramRecorder::Connect(const ConnectionSettings& settings) {
  trace::ModifyQp line;
  line.qp = qp_;
  line.state = IBV_QPS_RTS;
  line.dgid = settings.route.destination;
  line.traffic_class = settings.route.traffic_class;
  line.flow_label = settings.route.flow_label;
  line.hop_limit = settings.route.hop_limit;
  line.dest_qpn = settings.remote_qp;
  line.access = settings.remote_rights.bits;
  line.mtu = settings.mtu;
  line.rq_psn = settings.first_receive_psn;
  line.sq_psn = settings.first_send_psn;
  line.timeout = settings.timeout;
  line.retry_cnt = settings.retry_count;
  line.rnr_retry = settings.rnr_retry;
  line.min_rnr_timer = settings.min_rnr_timer;
  line.max_rd_atomic = settings.max_reads_out;
  line.max_dest_rd_atomic = settings.max_reads_in;
  run_.Write(process_, line);
}

void ProgramRecorder::Limit(const RateLimit& limit) {
  trace::ModifyQp line;
  line.qp = qp_;
  line.rate_limit =
      std::clamp<uint64_t>((limit.rate.bits_per_second() + 500) / 1000, 1, UINT32_MAX);
  if (limit.burst != 0) line.max_burst_sz = limit.burst;
  run_.Write(process_, line);
}

void ProgramRecorder::Post(Time time, const SendRequest& request, bool more) {
  ++sends_posted_;
  run_.WriteAt(time, id_, LineOf(request, qp_, more));
}

void ProgramRecorder::Post(Time time, const ReceiveRequest& request) {
  ++receives_posted_;
  trace::PostRecv line = LineOf(request);
  line.qp = qp_;
  run_.WriteAt(time, id_, std::move(line));
}

void ProgramRecorder::Poll(Time time, const Completion& completion) {
  if (completion.receive && receives_completed_++ >= receives_posted_) return;
  trace::Completion line = LineOf(completion, qp_);
  if (time > run_.now()) line.waited = Time::zero();  // Its core was busy.
  run_.WriteAt(time, id_, line);
}

}  // namespace fauxnic
