#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "core/text_file.h"
#include "sim/scenario/imported_flows.h"
#include "sim/scenario/workload.h"

namespace fauxnic {
namespace {

constexpr size_t kWordsInFlow = 6;

absl::StatusOr<ImportedFlow> ReadFlow(const LineReader& lines) {
  constexpr uint64_t kLastNode = kMaxHosts + kMaxSwitches - 1;
  constexpr double kLatest = std::chrono::duration<double>(kLongestScenario).count();
  if (lines.words().size() != kWordsInFlow) {
    return lines.Error("a flow is six numbers: src dst priority dport bytes start_seconds");
  }
  ImportedFlow flow{.line = static_cast<uint32_t>(lines.line())};
  FAUXNIC_ASSIGN_OR_RETURN(flow.from, lines.Count(0, "src", kLastNode));
  FAUXNIC_ASSIGN_OR_RETURN(flow.to, lines.Count(1, "dst", kLastNode));
  FAUXNIC_ASSIGN_OR_RETURN(flow.priority, lines.Count(2, "priority", 7));
  // It is of no use here, but a size in its place means that the columns are in another order.
  FAUXNIC_RETURN_IF_ERROR(lines.Count(3, "dport", UINT16_MAX).status());
  FAUXNIC_ASSIGN_OR_RETURN(flow.bytes, lines.Count(4, "bytes", kLargestTransfer));
  FAUXNIC_ASSIGN_OR_RETURN(const double seconds, lines.Number(5, "start_seconds", kLatest));
  flow.start = Time(std::llround(seconds * std::pico::den));
  return flow;
}

}  // namespace

absl::StatusOr<ImportedFlows> ParseHpccFlows(std::string_view text, const std::string& name) {
  LineReader lines(text, name);
  if (!lines.Next() || lines.words().size() != 1) {
    return lines.Error("the first line must be the number of flows");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const size_t count, lines.Count(0, "the number of flows", kMaxFlows));
  ImportedFlows file;
  file.numbers_switches = true;
  file.flows.reserve(count);
  while (file.flows.size() < count) {
    if (!lines.Next()) {
      return lines.Error(absl::StrCat("there are ", file.flows.size(), " flows, not ", count));
    }
    FAUXNIC_ASSIGN_OR_RETURN(const ImportedFlow flow, ReadFlow(lines));
    file.nodes = std::max({file.nodes, flow.from + 1, flow.to + 1});
    file.flows.push_back(flow);
  }
  // Files in the field go on, with notes or with flows that have been switched off.
  if (lines.Next() && ReadFlow(lines).ok()) {
    file.warnings.push_back(absl::StrCat(
        lines.origin(),
        ": the flows from here on are left out, because the first line counts only ", count));
  }
  return file;
}

}  // namespace fauxnic
