#include "sim/live/live_oversight.h"

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"

namespace fauxnic {

LiveOversight::LiveOversight(Fabric& fabric, const channel::Scrutiny& scrutiny,
                             const std::function<void(std::string_view)>& say)
    : fabric_(fabric),
      scrutiny_(scrutiny),
      injector_(fabric),
      explainer_(fabric, scrutiny.explains != 0 ? Explainer::Voice(say) : nullptr) {
  scrutiny_.seed = fabric.config().seed;
  if (!scrutiny.checks.empty()) findings_.emplace(fabric, scrutiny.checks, say);
  if (scrutiny.varies != 0) variation_.emplace(fabric.simulation());
}

absl::Status LiveOversight::AddFault(const std::string& text, bool only_check) {
  FAUXNIC_ASSIGN_OR_RETURN(const Assignment table, ParseFaultOption(text, "fault add"));
  FAUXNIC_ASSIGN_OR_RETURN(const Fault fault, ReadFault(table, fabric_.config().network, true));
  return only_check ? absl::OkStatus() : injector_.Add(fault);
}

absl::Status LiveOversight::ClearFaults(const std::string& kind) {
  std::optional<Fault::Kind> chosen;
  if (!kind.empty()) {
    FAUXNIC_ASSIGN_OR_RETURN(chosen, ParseFaultKind(kind, "fault clear"));
  }
  injector_.Clear(chosen);
  return absl::OkStatus();
}

void LiveOversight::OnReport(HostId host, pid_t pid, const channel::Report& report,
                             const std::string& text) {
  if (findings_ && scrutiny_.checks.Has(report.flaw)) {
    findings_->Take(host, pid, report, text);
  } else if (report.when == channel::Report::When::kIfItLasts) {
    explainer_.Explain("wait", [&] {
      return absl::StrCat("host ", host, ", pid ", pid, ": ", text.substr(0, text.find('\n')));
    });
  }
}

std::string LiveOversight::ObstacleOf(const QueuePair& qp) const {
  return explainer_.diagnosis().ObstacleOf(fabric_.simulation().now(), qp);
}

void LiveOversight::AddTo(Report& report) const {
  report.faults = injector_.Tallies();
  if (findings_) report.findings = findings_->all();
}

}  // namespace fauxnic
