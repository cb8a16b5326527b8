#include "sim/live/server.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "core/status_macros.h"
#include "sim/checker/junit.h"
#include "sim/fabric/fabric.h"
#include "sim/fabric/systemc_host.h"
#include "sim/live/live_oversight.h"
#include "sim/live/live_stimulus.h"
#include "sim/live/virtual_stimulus.h"
#include "sim/record/model_feed.h"
#include "sim/report/recordings.h"
#include "sim/report/result.h"
#include "sim/report/summary.h"
#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/driver/driver.h"

namespace fauxnic {
namespace {

struct Ending {
  Outcome outcome = Outcome::kInterrupted;
  std::vector<pid_t> processes_left;
};

absl::StatusOr<Ending> ServePrograms(Fabric& fabric, UniqueFd listener, int control,
                                     ClockPolicy& real_clock, const ClockFile* virtual_clock,
                                     Recordings& recordings, driver::Oversight& oversight) {
  std::vector<Nic*> nics;
  nics.reserve(fabric.host_count());
  for (HostId host = 0; host < fabric.host_count(); ++host) nics.push_back(&fabric.nic(host));
  driver::Reactor reactor;
  FAUXNIC_ASSIGN_OR_RETURN(const auto driver,
                           driver::Driver::Create(reactor, std::move(listener), nics, oversight));
  EventQueue& events = fabric.simulation().events;
  // So that the capture of a run that hangs can be read. An error is reported at the end.
  const auto flush = [&recordings] { recordings.Flush().IgnoreError(); };
  std::unique_ptr<StoppableStimulus> stimulus;
  if (virtual_clock != nullptr) {
    stimulus = std::make_unique<VirtualStimulus>(events, reactor, *driver, *virtual_clock, flush);
  } else {
    stimulus = std::make_unique<LiveStimulus>(events, reactor, *driver, real_clock, flush);
  }

  Ending ending;
  const driver::Reactor::Watch stop(reactor, control, EPOLLIN, [&](uint32_t /*events*/) {
    recv(control, &ending.outcome, sizeof(ending.outcome), MSG_DONTWAIT);
    stimulus->Stop();
  });
  RunUnderSystemC(events, *stimulus);

  // Programs that ended along with the command must not be counted as left behind. Their last posts
  // are rung in the first round, and their ends take effect in the second.
  for (int round = 0; round < 2; ++round) {
    events.RunUntil(events.now() + driver::Driver::kCommandLatency);
    reactor.Poll();
    reactor.Dispatch();
  }
  ending.processes_left = driver->processes();
  return ending;
}

}  // namespace

absl::StatusOr<ServerSummary> Serve(const ServerOptions& options, UniqueFd listener, int control,
                                    const ServerLinks& links) {
  RaiseDescriptorLimit();  // A context takes seven descriptors.
  Statistics statistics;
  Recordings recordings;
  RealClock clock(MonotonicNanoseconds());
  std::unique_ptr<Observer> model_events;
  Fabric fabric(options.config);
  if (!links.collector.empty()) {
    const auto origin_ns = [&] {
      return links.clock != nullptr ? channel::StampAt(0) : clock.origin_ns();
    };
    FAUXNIC_ASSIGN_OR_RETURN(model_events, FeedModelEvents(links.collector, origin_ns));
    fabric.simulation().observers.push_back(model_events.get());
  }
  if (options.result) fabric.simulation().observers.push_back(&statistics);
  const auto epoch = std::chrono::system_clock::now().time_since_epoch();
  FAUXNIC_RETURN_IF_ERROR(
      recordings.Start(fabric.simulation(), options.pcap, epoch, options.frames));

  LiveOversight oversight(fabric, options.scrutiny, links.say);
  FAUXNIC_ASSIGN_OR_RETURN(const Ending ending,
                           ServePrograms(fabric, std::move(listener), control, clock, links.clock,
                                         recordings, oversight));

  Report report = ReportOf(options, ending.outcome, statistics);
  report.pacer = fabric.PacerTotals();
  report.most_contexts = MostContextsOf(fabric);
  oversight.AddTo(report);
  const std::vector<std::string> misses = ListMisses(report.faults);
  for (const std::string& miss : misses) links.say(miss);
  const std::vector<Finding> findings = report.findings.value_or(std::vector<Finding>());

  absl::Status written = WriteResult(options, report);
  if (options.junit)
    written.Update(options.junit.Write(JunitOf(findings, options.scrutiny.checks)));
  written.Update(recordings.Flush());
  FAUXNIC_RETURN_IF_ERROR(written);

  ServerSummary summary{
      .processes_left = static_cast<uint32_t>(ending.processes_left.size()),
      .findings = static_cast<uint32_t>(std::ranges::count(findings, false, &Finding::note)),
      .missed_faults = static_cast<uint32_t>(misses.size())};
  if (!ending.processes_left.empty()) summary.first_process_left = ending.processes_left.front();
  for (HostId host = 0; host < fabric.host_count(); ++host) {
    summary.requests_executed += fabric.nic(host).totals().requests_executed;
  }
  return summary;
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Report ReportOf(const ServerOptions& options, Outcome outcome, const Statistics& statistics) {
  return {.command = options.command_line,
          .seed = options.config.seed,
          .settings = EffectiveSettings(options.config),
          .outcome = outcome,
          .statistics = statistics,
          .flows = FlowsOfQueuePairs(statistics)};
}

absl::Status WriteResult(const ServerOptions& options, const Report& report) {
  if (!options.result) return absl::OkStatus();
  options.result.Empty();
  return WriteResult(report, options.result);
}

}  // namespace fauxnic
