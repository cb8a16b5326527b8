#include "sim/replay/survey.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "core/status_macros.h"
#include "nic_model/mmu.h"
#include "sim/network/network_config.h"
#include "sim/replay/qp_attributes.h"
#include "sim/replay/script.h"
#include "sim/replay/stragglers.h"

namespace fauxnic::replay {
namespace {

using trace::Meaning;
using trace::Record;

constexpr const char* kBadOpcode = "a request with that opcode can't be replayed";

absl::Status Require(bool condition, const char* otherwise) {
  return condition ? absl::OkStatus() : absl::InvalidArgumentError(otherwise);
}

absl::Status CheckRegion(const trace::Registration& region) {
  const bool implicit = (region.access & IBV_ACCESS_ON_DEMAND) != 0 && region.address == 0 &&
                        region.start() == 0 && region.length == UINT64_MAX;
  const bool fits = region.length <= kMaxRegionSize && region.length <= ~region.address &&
                    region.length <= ~region.start();
  FAUXNIC_RETURN_IF_ERROR(
      Require(implicit || fits, "the region wraps around, or is longer than the limit of 16 TiB"));
  return Require(std::ranges::count(kPageSizes, region.page_size.value_or(kSmallPage)) > 0,
                 "\"page_size\" must be that of 4 KiB, 2 MiB or 1 GiB");
}

class Surveyor {
 public:
  Surveyor(Survey& survey, const Script& script) : survey_(survey), script_(script) {}

  absl::Status See(const Record& record, const Meaning& meaning) {
    if (survey_.lines == 0) survey_.first_time = record.time;
    survey_.lines = record.line;
    if (!IsSynthesised(record)) SeeRecorded(record, meaning);
    if (TakesDown(record)) teardowns_[record.process] = record.line;
    record_ = &record;
    return std::visit([&](const auto& line) { return this->See(line, meaning); }, record.body);
  }

  absl::Status Finish();

  const absl::flat_hash_set<JettyAddress>& unsteady_addresses() const {
    return unsteady_addresses_;
  }

 private:
  // Since the queue pair was made or reset.
  struct Tally {
    uint64_t received = 0;
    uint64_t messages = 0;  // Of its requests, those that take a receive.
    Fifo<uint64_t> unconfirmed_messages;
    bool failed = false;
  };

  absl::Status See(const trace::RegMr& line, const Meaning& /*meaning*/) {
    if (line.length > kMaxRegionSize) NeedsTheModel("an implicit region").IgnoreError();
    return CheckRegion(line);
  }
  absl::Status See(const trace::ReregMr& line, const Meaning& /*meaning*/) {
    return CheckRegion(line);
  }
  absl::Status See(const trace::AllocMw& /*line*/, const Meaning& /*meaning*/) {
    return NeedsTheModel("a memory window");
  }
  absl::Status See(const trace::OpenXrcd& /*line*/, const Meaning& /*meaning*/) {
    return NeedsTheModel("XRC");
  }
  absl::Status See(const trace::CreateAh& line, const Meaning& /*meaning*/) {
    return line.dgid && line.dgid->is_multicast() ? NeedsTheModel("multicast") : absl::OkStatus();
  }
  absl::Status See(const trace::AttachMcast& line, const Meaning& meaning) {
    NeedsTheModel("multicast").IgnoreError();
    return Require(meaning.subject->type == IBV_QPT_UD && line.gid.is_multicast(),
                   "multicast needs a UD queue pair and a group's GID");
  }
  absl::Status See(const trace::Destroy& /*line*/, const Meaning& meaning) {
    const trace::Object& object = *meaning.subject;
    if (object.is_jetty()) vacated_addresses_.emplace(object.host, object.qpn);
    return absl::OkStatus();
  }
  absl::Status See(const trace::CreateQp& line, const Meaning& meaning);
  absl::Status See(const trace::ModifyQp& line, const Meaning& meaning);
  absl::Status See(const trace::PostSend& line, const Meaning& meaning);
  absl::Status See(const trace::Completion& line, const Meaning& meaning);
  static absl::Status See(const auto& /*line*/, const Meaning& /*meaning*/) {
    return absl::OkStatus();
  }

  void SeeRecorded(const Record& record, const Meaning& meaning);
  absl::Status SeeJettyRequest(const trace::PostSend& line, const Meaning& meaning);
  absl::Status SeeJettyCompletion(const trace::Completion& line, const Meaning& meaning);
  void NoteReach(const trace::PostSend& line, uint32_t host);
  absl::Status NeedsTheModel(const char* feature);

  Survey& survey_;
  const Script& script_;
  const Record* record_ = nullptr;
  absl::flat_hash_map<ThreadId, uint64_t> last_lines_;
  absl::flat_hash_map<uint32_t, uint64_t> teardowns_;  // Each process's last.
  absl::flat_hash_map<uint64_t, Tally> tallies_;       // By serial number.
  // What is left of a queue pair for its peer's failure, which may come after its end.
  struct Link {
    uint64_t peer = 0;
    uint32_t peer_process = 0;
  };
  absl::flat_hash_map<uint64_t, Link> links_;
  // Wherever a jetty has been: the messages that were sent there, and have yet to be received.
  absl::flat_hash_map<JettyAddress, int64_t> unreceived_;
  // Those where a request may have outlasted its target, and those that are so if one fails.
  absl::flat_hash_set<JettyAddress> unsteady_addresses_;
  absl::flat_hash_set<JettyAddress> vacated_addresses_;
  absl::flat_hash_map<uint64_t, uint64_t> jetty_stops_;  // Each one's last line of an error.
  absl::flat_hash_set<uint64_t> strays_;  // The lines of requests to any that never were.
  std::vector<std::pair<trace::CreateQp, uint32_t>> flows_;
};

void Surveyor::SeeRecorded(const Record& record, const Meaning& meaning) {
  const uint64_t before = std::exchange(last_lines_[{record.process, record.thread}], record.line);
  if (before == 0) {
    survey_.first_lines.insert(record.line);
  } else if (record.line - before > kWindow) {
    survey_.pauses[before] = record.line;
  }
  survey_.last_process = std::max(survey_.last_process, record.process);
  if (meaning.subject) survey_.last_handle = std::max(survey_.last_handle, meaning.subject->id);
}

absl::Status Surveyor::NeedsTheModel(const char* feature) {
  survey_.fit_for_hardware.Update(script_.reader().Locate(
      *record_,
      absl::UnimplementedError(absl::StrCat(feature, " can be replayed only in the model"))));
  return absl::OkStatus();
}

absl::Status Surveyor::See(const trace::CreateQp& line, const Meaning& meaning) {
  flows_.emplace_back(line, meaning.subject->host);
  if (line.type == IBV_QPT_XRC_SEND) NeedsTheModel("XRC").IgnoreError();
  if (meaning.subject->is_jetty()) {
    survey_.has_jetties = true;
    const JettyAddress address = {meaning.subject->host, line.qpn};
    if (!unreceived_.try_emplace(address).second) unsteady_addresses_.insert(address);
    return NeedsTheModel("a jetty");
  }
  return Require(ServiceOf(line.type).has_value(),
                 "only RC, UC, UD and XRC queue pairs, and jetties, can be replayed");
}

absl::Status Surveyor::See(const trace::ModifyQp& line, const Meaning& meaning) {
  FAUXNIC_RETURN_IF_ERROR(CheckAttributes(line));
  const bool of_jetty = meaning.subject->is_jetty();
  FAUXNIC_RETURN_IF_ERROR(Require(!of_jetty || line.rate_limit.value_or(0) == 0,
                                  "a jetty's rate limit can't be replayed"));
  if (line.state == IBV_QPS_ERR && of_jetty) jetty_stops_[meaning.subject->serial] = record_->line;
  if (line.state == IBV_QPS_RESET && !of_jetty) tallies_.erase(meaning.subject->serial);
  if (meaning.peer) {
    links_[meaning.subject->serial] = {meaning.peer->serial, meaning.peer->origin.process};
  }
  Time silence = 8 * 4096ns * (int64_t{1} << line.timeout.value_or(0));
  if (line.rate_limit.value_or(0) != 0) {
    survey_.has_limits = true;
    silence = std::max(silence, FromKbps(*line.rate_limit).TimeFor(2 * kMaxPayload));
  }
  survey_.longest_silence = std::max(survey_.longest_silence, silence);
  return absl::OkStatus();
}

absl::Status Surveyor::See(const trace::PostSend& line, const Meaning& meaning) {
  if (meaning.subject->is_jetty()) return SeeJettyRequest(line, meaning);
  if (line.opcode == IBV_WR_BIND_MW) NeedsTheModel("a memory window").IgnoreError();
  if (line.takes_a_receive() && meaning.subject->type == IBV_QPT_RC && !IsSynthesised(*record_)) {
    Tally& tally = tallies_[meaning.subject->serial];
    ++tally.messages;
    tally.unconfirmed_messages.Push(meaning.request.value_or(0));
  }
  if (meaning.peer && (IsSynthesised(*record_) || IsSynthesised(meaning.peer->origin))) {
    uint64_t& longest = survey_.foresight.longest_message;
    longest = std::max(longest, std::min(trace::LengthOf(line.segments), kMaxMessageSize));
    if (line.reaches_memory() && !IsSynthesised(*record_)) NoteReach(line, meaning.peer->host);
  }
  return Require(OperationOf(line.opcode) && !trace::IsJettyAtomic(line.opcode), kBadOpcode);
}

absl::Status Surveyor::SeeJettyRequest(const trace::PostSend& line, const Meaning& meaning) {
  const std::optional<JettyAddress> target = TargetOf(line, *meaning.subject, script_.census());
  const auto known = target ? unreceived_.find(*target) : unreceived_.end();
  if (known != unreceived_.end()) {
    if (line.takes_a_receive()) ++known->second;
  } else if (meaning.subject->is_reliable()) {
    strays_.insert(record_->line);
  }
  return Require(OperationOf(line.opcode).has_value(), kBadOpcode);
}

absl::Status Surveyor::SeeJettyCompletion(const trace::Completion& line, const Meaning& meaning) {
  constexpr const char* kNoPeer =
      "the trace lacks the other end of this jetty's message, and a replay can't make one up; "
      "record both ends, and join their traces with `fauxnic trace merge`";
  const trace::Object& jetty = *meaning.subject;
  const bool stray = strays_.erase(meaning.request_line) > 0;
  if (line.status == IBV_WC_SUCCESS) {
    if (!meaning.receive) return Require(!stray, kNoPeer);
    return Require(--unreceived_[{jetty.host, jetty.qpn}] >= 0, kNoPeer);
  }
  if (!meaning.request) return absl::OkStatus();
  Failure failure = {.request = *meaning.request, .status = JettyStatusOf(line)};
  if (failure.status == IBV_WC_REM_OP_ERR) {
    unsteady_addresses_.insert(vacated_addresses_.begin(), vacated_addresses_.end());
    vacated_addresses_.clear();
  }
  const uint64_t stopped = jetty_stops_[jetty.serial];
  if (line.status == IBV_WC_WR_FLUSH_ERR && stopped > meaning.request_line) {
    failure.teardown_line = stopped;
  }
  survey_.foresight.failures[{jetty.origin.line, failure.request}] = failure;
  return absl::OkStatus();
}

// A wild address is left out, since its request can only have failed.
void Surveyor::NoteReach(const trace::PostSend& line, uint32_t host) {
  constexpr uint64_t kWidest = uint64_t{1} << 40;
  const uint64_t start = line.remote_address;
  const uint64_t length = std::clamp<uint64_t>(trace::LengthOf(line.segments), 1, kMaxMessageSize);
  if (length > ~start) return;
  Foresight::Extent& extent =
      survey_.foresight.extents.try_emplace({host, line.rkey}, start, start).first->second;
  const Foresight::Extent wider = {std::min(extent.start, start),
                                   std::max(extent.end, start + length)};
  if (wider.end - wider.start <= kWidest) extent = wider;
}

absl::Status Surveyor::See(const trace::Completion& line, const Meaning& meaning) {
  const trace::Object& qp = *meaning.subject;
  if (qp.is_jetty()) return SeeJettyCompletion(line, meaning);
  if (meaning.receive && line.status == IBV_WC_SUCCESS) ++tallies_[qp.serial].received;
  if (!meaning.request) return absl::OkStatus();
  Tally& tally = tallies_[qp.serial];
  Fifo<uint64_t>& unconfirmed = tally.unconfirmed_messages;
  const uint64_t confirmed = *meaning.request + (line.status == IBV_WC_SUCCESS ? 1 : 0);
  while (!unconfirmed.empty() && unconfirmed.front() < confirmed) unconfirmed.DropFront();
  if (line.status == IBV_WC_SUCCESS || std::exchange(tally.failed, true)) return absl::OkStatus();

  Failure failure = {.request = *meaning.request, .status = line.status};
  const uint64_t messages_before = tally.messages - unconfirmed.size();
  uint64_t teardown = teardowns_[qp.origin.process];
  if (const auto link = links_.find(qp.serial); link != links_.end()) {
    failure.delivered = tallies_[link->second.peer].received > messages_before;
    teardown = std::max(teardown, teardowns_[link->second.peer_process]);
  }
  if (teardown > meaning.request_line) failure.teardown_line = teardown;
  survey_.foresight.failures[{qp.origin.line, failure.request}] = failure;
  return absl::OkStatus();
}

absl::Status Surveyor::Finish() {
  const std::vector<trace::Host>& hosts = script_.census().hosts();
  if (hosts.size() > kMaxHosts) {
    return absl::InvalidArgumentError(absl::StrCat(survey_.file->name(), ": it has ", hosts.size(),
                                                   " hosts, above the limit of ", kMaxHosts));
  }
  for (const auto& [thread, line] : last_lines_) survey_.pauses[line] = 0;
  std::set<HostId> taken;
  survey_.hosts.assign(hosts.size(), kMaxHosts);
  for (size_t i = 0; i < hosts.size(); ++i) {
    const auto had = hosts[i].gids.empty() ? std::nullopt : HostAt(hosts[i].gids.front());
    if (had && *had < kMaxHosts && taken.insert(*had).second) survey_.hosts[i] = *had;
  }
  HostId next = 0;
  for (HostId& host : survey_.hosts) {
    while (taken.contains(next)) ++next;
    if (host == kMaxHosts) host = next++;
    survey_.hosts_needed = std::max(survey_.hosts_needed, host + 1);
  }
  for (const auto& [qp, host] : flows_)
    survey_.flow_names.insert(FlowNameOf(qp, survey_.hosts[host]));
  return absl::OkStatus();
}

// Gives `see` each line with its meaning, until that returns an error.
absl::Status GoThrough(Script& script, auto see) {
  Record record;
  Meaning meaning;
  while (true) {
    FAUXNIC_ASSIGN_OR_RETURN(const bool more, script.Next(record, meaning));
    if (!more) return absl::OkStatus();
    const absl::Status status = see(record, meaning);
    if (!status.ok()) return script.reader().Locate(record, status);
  }
}

// It takes a pass of its own, so that traces which can have none pay nothing.
absl::Status FindStragglers(const absl::flat_hash_set<JettyAddress>& addresses, Survey& survey) {
  if (addresses.empty()) return absl::OkStatus();
  const Foresight none;
  FAUXNIC_ASSIGN_OR_RETURN(const auto script, Script::Open(survey.file, none));
  StragglerFinder finder(addresses, script->census(), survey.foresight);
  return GoThrough(*script, [&](const Record& record, const Meaning& meaning) {
    finder.See(record, meaning);
    return absl::OkStatus();
  });
}

}  // namespace

std::string FlowNameOf(const trace::CreateQp& qp, HostId host) {
  return qp.name.empty() ? absl::StrFormat("host%d/qp%#x", host, qp.qpn) : qp.name;
}

absl::StatusOr<std::shared_ptr<const Survey>> Survey::Of(std::shared_ptr<const trace::File> file) {
  const Foresight none;
  FAUXNIC_ASSIGN_OR_RETURN(const auto script, Script::Open(file, none));
  auto survey = std::make_shared<Survey>();
  survey->file = std::move(file);
  survey->header = script->reader().header();
  Surveyor surveyor(*survey, *script);
  FAUXNIC_RETURN_IF_ERROR(GoThrough(*script, [&](const Record& record, const Meaning& meaning) {
    return surveyor.See(record, meaning);
  }));
  survey->warning = script->reader().warning();
  FAUXNIC_RETURN_IF_ERROR(surveyor.Finish());
  FAUXNIC_RETURN_IF_ERROR(FindStragglers(surveyor.unsteady_addresses(), *survey));
  return survey;
}

}  // namespace fauxnic::replay
