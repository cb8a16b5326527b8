#include "traces/tools/overview.h"

#include <algorithm>
#include <map>
#include <set>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "core/status_macros.h"
#include "traces/tools/filter.h"

namespace fauxnic::trace {
namespace {

constexpr size_t kMostRows = 100;

using Row = std::vector<std::string>;

// The first row is the heading. `total` counts the others, with any that were left out.
std::string Table(const std::vector<Row>& rows, uint64_t total) {
  if (rows.size() == 1) return "";
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = "\n";
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppendFormat(&text, "%-*s", widths[i] + 2, row[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  if (total >= rows.size()) absl::StrAppend(&text, "and ", total + 1 - rows.size(), " more\n");
  return text;
}

Row RowOf(const auto&... cells) { return {Printable(absl::StrCat(cells))...}; }

std::string CauseOf(const Record& error) {
  if (error.error != 0) return std::string(error.op()) + ": " + kErrors.Spell(error.error);
  if (const auto* line = error.As<Completion>()) return kStatuses.Spell(line->status);
  if (const auto* line = error.As<AsyncEvent>()) return "event " + kAsyncEvents.Spell(line->event);
  return "rdma_cm " + kCmEvents.Spell(std::get<CmEvent>(error.body).event);
}

// A call that failed has no subject, but may still name a queue pair.
ObjectPtr QpOf(const Cursor& cursor) {
  ObjectPtr object = cursor.meaning().subject;
  if (cursor.record().error != 0) {
    ForEachHandle(cursor.record(),
                  [&](std::string_view /*key*/, Handle id, Kind /*kind*/, Role /*role*/) {
                    if (!object) object = cursor.census().Find(id);
                  });
  }
  return object && object->kind == Kind::kQp ? object : nullptr;
}

class Tally {
 public:
  explicit Tally(const Cursor& cursor) : cursor_(cursor) {}

  void Note();
  std::string Text() const;

 private:
  struct Traffic {
    void Add(uint64_t length) {
      ++count;
      bytes += length;
    }
    uint64_t count = 0;
    uint64_t bytes = 0;
  };
  struct Process {
    std::string program;
    std::set<uint32_t> hosts;
    uint64_t lines = 0;
  };
  struct Qp {
    Row identity;
    std::string peer = "-";
    Traffic requests = {};
    Traffic received = {};
    uint64_t errors = 0;
  };
  struct Errors {
    uint64_t first_line = 0;
    Time first_time{};
    std::string first_qp;
    uint64_t count = 0;
  };

  void NoteQp(const Object& object);
  std::string Processes() const;
  std::string Qps() const;
  std::string Requests() const;
  std::string Failures() const;

  const Cursor& cursor_;
  uint64_t lines_ = 0;
  Time first_time_{};
  Time last_time_{};
  // They are shown by address, since a census and a replay number them differently.
  std::map<uint32_t, std::string> hosts_;
  std::map<uint32_t, Process> processes_;
  std::map<uint64_t, Qp> qps_;  // The first few, by serial number.
  uint64_t qps_made_ = 0;
  std::map<uint32_t, Traffic> requests_;
  Traffic receives_;
  Traffic received_;
  std::map<std::string, Errors> errors_;
};

void Tally::Note() {
  const Record& record = cursor_.record();
  const Meaning& meaning = cursor_.meaning();
  if (lines_++ == 0) first_time_ = record.time;
  last_time_ = record.time;
  Process& process = processes_[record.process];
  ++process.lines;
  const ObjectPtr qp = QpOf(cursor_);
  if (qp) NoteQp(*qp);
  if (IsError(record)) {
    Errors& errors = errors_[CauseOf(record)];
    if (errors.count == 0) errors = {record.line, record.time, qp ? absl::StrCat(qp->id) : "-"};
    ++errors.count;
  }
  if (record.error != 0) return;

  if (const auto* context = record.As<Open>()) {
    hosts_.try_emplace(meaning.subject->host, NameOf(AddressOf(*context)));
    process.hosts.insert(meaning.subject->host);
    process.program = context->program;
  } else if (const auto* request = record.As<PostSend>()) {
    requests_[request->opcode].Add(request->is_local() ? 0 : LengthOf(request->segments));
  } else if (const auto* receive = record.As<PostRecv>()) {
    receives_.Add(LengthOf(receive->segments));
  } else if (meaning.receive && !IsError(record)) {
    received_.Add(std::get<Completion>(record.body).byte_len.value_or(0));
  }
}

void Tally::NoteQp(const Object& object) {
  const Record& record = cursor_.record();
  const Meaning& meaning = cursor_.meaning();
  if (record.As<CreateQp>() != nullptr && qps_made_++ < kMostRows) {
    qps_[object.serial].identity =
        RowOf(object.id, record.process, hosts_.at(object.host), kQpTypes.Spell(object.type),
              absl::StrFormat("%#x", object.qpn));
  }
  const auto found = qps_.find(object.serial);
  if (found == qps_.end()) return;
  Qp& qp = found->second;
  if (IsError(record)) {
    ++qp.errors;
  } else if (const auto* change = record.As<ModifyQp>(); change != nullptr && change->dest_qpn) {
    qp.peer = meaning.peer ? absl::StrCat("qp ", meaning.peer->id)
                           : QpAt(*change->dest_qpn, object.attributes) + ", unrecorded";
  } else if (const auto* request = record.As<PostSend>()) {
    qp.requests.Add(request->is_local() ? 0 : LengthOf(request->segments));
  } else if (meaning.receive) {
    qp.received.Add(std::get<Completion>(record.body).byte_len.value_or(0));
  }
}

std::string Tally::Text() const {
  const Header& header = cursor_.header();
  std::string text;
  if (!header.command.empty()) {
    absl::StrAppend(&text, "command  ", Printable(absl::StrJoin(header.command, " ")), "\n");
  }
  for (const auto& [key, value] : header.settings) {
    absl::StrAppend(&text, "setting  ", Printable(key), " = ", Printable(value), "\n");
  }
  uint64_t errors = 0;
  for (const auto& [cause, of_cause] : errors_) errors += of_cause.count;
  absl::StrAppend(&text, "trace    ", Counted(lines_, "line"), " from ", Roughly(first_time_),
                  " to ", Roughly(last_time_), "; ", Counted(hosts_.size(), "host"), ", ",
                  processes_.size(), processes_.size() == 1 ? " process, " : " processes, ",
                  Counted(qps_made_, "queue pair"), ", ", Counted(errors, "error"), "\n");
  return absl::StrCat(text, Processes(), Qps(), Requests(), Failures());
}

std::string Tally::Processes() const {
  std::vector<Row> rows = {{"proc", "host", "lines", "program"}};
  for (const auto& [number, process] : processes_) {
    if (rows.size() > kMostRows) break;
    const std::string hosts =
        absl::StrJoin(process.hosts, ", ",
                      [&](std::string* out, uint32_t host) { out->append(hosts_.at(host)); });
    rows.push_back(RowOf(number, hosts, process.lines, process.program));
  }
  return Table(rows, processes_.size());
}

std::string Tally::Qps() const {
  std::vector<Row> rows = {{"qp", "proc", "host", "type", "qpn", "requests", "bytes", "received",
                            "bytes", "errors", "peer"}};
  for (const auto& [serial, qp] : qps_) {
    const Row figures = RowOf(qp.requests.count, qp.requests.bytes, qp.received.count,
                              qp.received.bytes, qp.errors, qp.peer);
    Row& row = rows.emplace_back(qp.identity);
    row.insert(row.end(), figures.begin(), figures.end());
  }
  return Table(rows, qps_made_);
}

std::string Tally::Requests() const {
  std::vector<Row> rows = {{"operation", "count", "bytes"}};
  const auto add = [&](const std::string& name, const Traffic& traffic) {
    if (traffic.count > 0) rows.push_back(RowOf(name, traffic.count, traffic.bytes));
  };
  for (const auto& [opcode, traffic] : requests_) add(kRequestOpcodes.Spell(opcode), traffic);
  add("receives posted", receives_);
  add("messages received", received_);
  return Table(rows, rows.size() - 1);
}

std::string Tally::Failures() const {
  std::map<uint64_t, Row> by_line;
  for (const auto& [cause, errors] : errors_) {
    by_line[errors.first_line] =
        RowOf(cause, errors.count, errors.first_line, Roughly(errors.first_time), errors.first_qp);
  }
  std::vector<Row> rows = {{"error", "count", "first line", "at", "qp"}};
  for (const auto& [line, row] : by_line) {
    if (rows.size() <= kMostRows) rows.push_back(row);
  }
  return Table(rows, errors_.size());
}

}  // namespace

absl::StatusOr<Findings> Overview(const FilePtr& file) {
  FAUXNIC_ASSIGN_OR_RETURN(Cursor cursor, Cursor::Open(file));
  Tally tally(cursor);
  FAUXNIC_RETURN_IF_ERROR(cursor.ForEach([&] { tally.Note(); }));
  Findings findings = {tally.Text(), {}};
  findings.Warn(cursor.warning());
  return findings;
}

}  // namespace fauxnic::trace
