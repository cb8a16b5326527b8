#include "traces/tools/merger.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "core/status_macros.h"
#include "transport/psn.h"

namespace fauxnic::trace {
namespace {

constexpr size_t kMostPairsShown = 20;

// Adds what the leads imply through other traces, so that no clock is put where it leaves a later
// one no room. Under drift they contradict each other, and are left as they are.
Interleaver::Leads WithImplied(const Interleaver::Leads& direct, uint32_t traces) {
  Interleaver::Leads all = direct;
  for (uint32_t via = 0; via < traces; ++via) {
    for (uint32_t from = 0; from < traces; ++from) {
      const auto first = all.find({from, via});
      if (first == all.end()) continue;
      for (auto second = all.lower_bound({via, 0});
           second != all.end() && second->first.first == via; ++second) {
        const uint32_t to = second->first.second;
        const Time lead = first->second + second->second;
        if (lead > (to == from ? Time::zero() : kLongestTrace)) return direct;
        if (to == from || lead < -kLongestTrace) continue;
        Time& most = all.try_emplace({from, to}, lead).first->second;
        most = std::max(most, lead);
      }
    }
  }
  return all;
}

// A trace's handles among those of all.
class Handles {
 public:
  explicit Handles(size_t traces) : renamed_(traces) {}

  void Rename(uint32_t trace, const Meaning& meaning, Record& record) {
    auto& renamed = renamed_[trace];
    ForEachHandle(record, [&](std::string_view /*key*/, Handle& id, Kind /*kind*/, Role role) {
      id = role == Role::kMade ? renamed[id] = ++last_ : renamed[id];
    });
    if (record.As<Destroy>() == nullptr || !meaning.subject) return;
    renamed.erase(meaning.subject->id);
    for (const ObjectPtr& object : meaning.destroyed) renamed.erase(object->id);
  }

 private:
  std::vector<absl::flat_hash_map<Handle, Handle>> renamed_;
  Handle last_ = kNoHandle;
};

}  // namespace

Merger::Merger(std::vector<FilePtr> files)
    : files_(std::move(files)), clocks_(files_.size()), processes_(files_.size()) {
  directory_.hosts.resize(files_.size());
}

absl::StatusOr<Merger> Merger::Plan(std::vector<FilePtr> files) {
  Merger merger(std::move(files));
  for (uint32_t trace = 0; trace < merger.files_.size(); ++trace) {
    FAUXNIC_RETURN_IF_ERROR(merger.Enrol(trace));
  }
  FAUXNIC_ASSIGN_OR_RETURN(merger.prospects_, Prospects::Of(merger.files_, merger.directory_));
  FAUXNIC_RETURN_IF_ERROR(merger.AlignClocks());
  return merger;
}

absl::Status Merger::Enrol(uint32_t trace) {
  FAUXNIC_ASSIGN_OR_RETURN(Cursor cursor, Cursor::Open(files_[trace]));
  absl::Status status;
  FAUXNIC_RETURN_IF_ERROR(cursor.ForEach([&] {
    if (processes_[trace].empty()) clocks_[trace].start = cursor.record().time;
    processes_[trace].try_emplace(cursor.record().process);
    if (status.ok() && cursor.meaning().subject) status = EnrolLine(trace, cursor);
  }));
  for (auto& [old, number] : processes_[trace]) number = process_count_++;
  findings_.Warn(cursor.warning());

  const auto& settings = cursor.header().settings;
  if (settings_.empty()) settings_ = settings;
  if (!settings.empty() && settings != settings_) {
    findings_.warnings.push_back(files_[trace]->name() +
                                 " has other settings than an earlier trace, whose are kept");
  }
  return status;
}

absl::Status Merger::EnrolLine(uint32_t trace, const Cursor& cursor) {
  const Record& record = cursor.record();
  const Object& object = *cursor.meaning().subject;
  if (record.As<Open>() != nullptr) {
    Record context = record;
    std::get<Open>(context.body).id = ++contexts_;
    FAUXNIC_ASSIGN_OR_RETURN(const Meaning meaning, directory_.contexts.Apply(context));
    std::vector<uint32_t>& hosts = directory_.hosts[trace];
    if (object.host == hosts.size()) hosts.push_back(meaning.subject->host);
    places_.try_emplace(meaning.subject->host, AddressOf(object.made<Open>()));
  }
  const Directory::QpId id = {directory_.HostOf(trace, object), object.qpn};
  if (const auto* attach = record.As<AttachMcast>()) {
    const auto [first, last] = directory_.groups.equal_range(attach->gid);
    const auto is_it = [&](const auto& member) { return member.second == id; };
    if (std::none_of(first, last, is_it)) directory_.groups.emplace(attach->gid, id);
  }
  if (const auto* change = record.As<ModifyQp>(); change != nullptr && change->sq_psn) {
    first_psns_[id].insert(*change->sq_psn & kMask24);
  }
  if (record.As<CreateQp>() == nullptr) return absl::OkStatus();
  const Directory::Qp qp = {trace, (object.srq ? *object.srq : object).serial};
  const uint32_t owner = directory_.qps.try_emplace(id, qp).first->second.trace;
  if (owner == trace) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      files_[trace]->name(), ":", record.line, ": ", QpAt(object.qpn, places_[id.first]),
      " is also made in ", files_[owner]->name(), "; merge only different processes of one run"));
}

// A trial merge shows how far each clock may be moved against another. Each in turn is then put
// in the middle of what the clocks before it allow, those that they bind coming first.
absl::Status Merger::AlignClocks() {
  Interleaver trial(directory_, prospects_, std::vector<Time>(files_.size()));
  FAUXNIC_RETURN_IF_ERROR(trial.Run(files_, [](uint32_t, const Cursor&, Time) {}));
  const Interleaver::Leads leads = WithImplied(trial.leads(), files_.size());

  std::vector<Clock*> unset;
  unset.reserve(clocks_.size());
  for (Clock& clock : clocks_) unset.push_back(&clock);
  while (!unset.empty()) {
    const auto next = std::ranges::max_element(unset, {}, [](const Clock* clock) {
      return int{clock->least.has_value()} + int{clock->most.has_value()};
    });
    Clock& clock = **next;
    unset.erase(next);
    clock.offset =
        clock.least && clock.most
            ? std::chrono::round<std::chrono::nanoseconds>((*clock.least / 2) + (*clock.most / 2))
            : std::clamp(Time::zero(), clock.least.value_or(Time::min()),
                         clock.most.value_or(kNever));
    if (std::chrono::abs(clock.offset) > kLongestTrace) {
      return absl::InvalidArgumentError(
          "the traces' clocks are further apart than a trace may last");
    }
    for (const auto& [traces, lead] : leads) {
      Clock& cause = clocks_[traces.first];
      Clock& effect = clocks_[traces.second];
      if (&cause == &clock && std::ranges::count(unset, &effect) > 0) {
        effect.least = std::max(effect.least.value_or(Time::min()), clock.offset + lead);
      } else if (&effect == &clock && std::ranges::count(unset, &cause) > 0) {
        cause.most = std::min(cause.most.value_or(kNever), clock.offset - lead);
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Findings> Merger::Write(Sink& sink) {
  // No line may come before time 0.
  Time delay{};
  for (const Clock& clock : clocks_) delay = std::max(delay, -(clock.start + clock.offset));
  std::vector<Time> offsets;
  offsets.reserve(clocks_.size());
  for (const Clock& clock : clocks_) offsets.push_back(clock.offset + delay);

  Interleaver interleaver(directory_, prospects_, offsets);
  Handles handles(files_.size());
  FAUXNIC_RETURN_IF_ERROR(
      interleaver.Run(files_, [&](uint32_t trace, const Cursor& cursor, Time time) {
        Record record = cursor.record();
        record.time = time;
        record.process = processes_[trace][record.process];
        handles.Rename(trace, cursor.meaning(), record);
        sink.Write(record);
        NotePairing(trace, cursor);
      }));

  std::string& text = findings_.text;
  for (uint32_t trace = 0; trace < files_.size(); ++trace) {
    absl::StrAppend(&text, Describe(trace, delay, interleaver.offsets()[trace] - offsets[trace]),
                    "\n");
  }
  absl::StrAppend(&text, Counted(pairs_.size(), "pair"), " of queue pairs joined across traces\n",
                  pairs_text_);
  if (pairs_.size() > kMostPairsShown) {
    absl::StrAppend(&text, "  and ", pairs_.size() - kMostPairsShown, " more\n");
  }
  if (unpaired_ > 0) absl::StrAppend(&text, Counted(unpaired_, "peer"), " in none of the traces\n");
  WarnOfMisfits(interleaver.contradictions());
  return findings_;
}

void Merger::WarnOfMisfits(uint64_t contradictions) {
  const auto warn = [&](const std::string& misfit) {
    findings_.warnings.push_back(misfit + "; are the traces whole, and all of one run?");
  };
  if (pairs_.empty()) warn("no queue pair has its peer in another trace");
  if (mismatch_) warn(*mismatch_);
  if (const uint64_t unsent = prospects_.UnsentMessages(); unsent > 0) {
    warn("the senders' traces lack " + Counted(unsent, "received message"));
  }
  if (contradictions > 0) warn(Counted(contradictions, "line") + " had to go before a cause");
}

void Merger::NotePairing(uint32_t trace, const Cursor& cursor) {
  const Record& record = cursor.record();
  const ObjectPtr& qp = cursor.meaning().subject;
  if (!qp || cursor.meaning().peer) return;
  std::pair<Destination, uint32_t> to;
  if (const auto* change = record.As<ModifyQp>(); change != nullptr && change->dest_qpn) {
    to = {qp->attributes, *change->dest_qpn};
  } else if (const auto* request = record.As<PostSend>();
             request != nullptr && qp->is_connectionless()) {
    to = cursor.census().DestinationOf(*request, *qp);
  } else {
    return;
  }
  const std::optional<uint32_t> host = directory_.contexts.FindHost(to.first);
  const auto peer = host ? directory_.qps.find({*host, to.second}) : directory_.qps.end();
  if (peer == directory_.qps.end()) {
    if (!qp->is_connectionless()) ++unpaired_;
    return;
  }
  const Directory::QpId own = {directory_.HostOf(trace, *qp), qp->qpn};
  if (peer->second.trace == trace) return;
  const auto other_end = [&] {
    return QpAt(to.second, to.first) + " in " + Printable(files_[peer->second.trace]->name());
  };
  if (!mismatch_ && !AgreeOnPsn(*qp, peer->first)) {
    mismatch_ = absl::StrCat(files_[trace]->name(), ":", record.line, ": ", other_end(),
                             " never starts at this rq_psn");
  }
  if (!pairs_.insert(std::minmax(own, peer->first)).second) return;
  if (pairs_.size() > kMostPairsShown) return;
  absl::StrAppend(&pairs_text_, "  ", QpAt(qp->qpn, places_[own.first]), " in ",
                  Printable(files_[trace]->name()), " with ", other_end(), "\n");
}

// Every run of a program is apt to get the same QP numbers, but most draw their PSNs at random.
bool Merger::AgreeOnPsn(const Object& qp, Directory::QpId peer) const {
  const auto sent = first_psns_.find(peer);
  const std::optional<uint32_t>& expected = qp.attributes.rq_psn;
  return qp.is_connectionless() || !expected || sent == first_psns_.end() ||
         sent->second.contains(*expected & kMask24);
}

std::string Merger::Describe(uint32_t trace, Time delay, Time correction) const {
  const Clock& clock = clocks_[trace];
  std::string text = absl::StrCat(Printable(files_[trace]->name()), ": ");
  if (const auto& processes = processes_[trace]; !processes.empty()) {
    absl::StrAppend(&text, "proc ", processes.begin()->second);
    if (processes.size() > 1) absl::StrAppend(&text, " to ", processes.rbegin()->second);
    text += ", ";
  }
  absl::StrAppend(&text, "clock offset ", (clock.offset + delay) / 1ns, " ns");
  if (clock.least && clock.most) {
    absl::StrAppend(&text, *clock.least <= *clock.most ? ", good to " : ", drifting by ",
                    Roughly(std::chrono::abs(*clock.most - *clock.least) / 2), " either way");
  } else if (clock.least || clock.most) {
    text += ", bound on one side only";
  } else if (trace > 0) {
    text += ", with nothing to align it by";
  }
  if (correction > 0s) absl::StrAppend(&text, "; moved on by ", Roughly(correction), " on the way");
  return text;
}

}  // namespace fauxnic::trace
