#include "sim/trace_views/request_table.h"

#include <optional>
#include <string>

#include <absl/strings/str_cat.h>

#include "sim/report/csv.h"

namespace fauxnic {
namespace {

void AppendTime(std::optional<Time> time, std::string& row) {
  row += ',';
  if (time) absl::StrAppend(&row, std::chrono::round<std::chrono::nanoseconds>(*time).count());
}

}  // namespace

RequestTable::RequestTable(const OutputFile& file) : out_(file) {
  std::string heading = "line,proc,host,qpn,name,wr_id,opcode,bytes,status,resends,drops,naks";
  for (const std::string_view name : kMilestoneNames) ((heading += ',') += name) += "_ns";
  for (const std::string_view name : kDelayNames) ((heading += ',') += name) += "_ns";
  out_.Append(heading + '\n');
}

// A spreadsheet would round a large wr_id, unless it is in hexadecimal.
void RequestTable::Add(const QueueIdentity& queue, const RequestLife& life) {
  const auto [resends, drops, naks] = life.troubles();
  std::string row =
      absl::StrCat(life.line(), ",", life.process(), ",", queue.address, ",", queue.qpn, ",",
                   CsvText(queue.name), ",0x", absl::Hex(life.wr_id()), ",", life.OpcodeName(), ",",
                   life.bytes(), ",", life.StatusName(), ",", resends, ",", drops, ",", naks);
  for (size_t i = 0; i < kMilestoneNames.size(); ++i) {
    AppendTime(life.TimeOf(static_cast<Milestone>(i)), row);
  }
  const std::optional<trace::ModelEvent>& retirement = life.retirement();
  for (const auto cause : trace::ModelEvent::Causes()) {
    AppendTime(retirement ? std::optional((*retirement).*cause) : std::nullopt, row);
  }
  out_.Append(row += '\n');
}

}  // namespace fauxnic
