#include "sim/trace_views/request_story.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "sim/report/plain_text.h"

namespace fauxnic {
namespace {

using trace::ModelEvent;

int64_t WholeNanoseconds(Time time) {
  return std::chrono::round<std::chrono::nanoseconds>(time).count();
}

std::string NameOfPacket(const ModelEvent& event) {
  constexpr std::array kNames = {"its first packet",
                                 "a middle packet",
                                 "its last packet",
                                 "its packet",
                                 "the first response",
                                 "a middle response",
                                 "the last response",
                                 "the response",
                                 "an ACK",
                                 "a sequence NAK",
                                 "an RNR NAK",
                                 "an invalid-request NAK",
                                 "a remote-access NAK",
                                 "a remote-operation NAK"};
  static_assert(kNames.size() == ModelEvent::kOperationNak + 1);
  const uint32_t role = event.packet.value_or(kNames.size());
  return absl::StrCat(role < kNames.size() ? kNames[role] : "a packet",
                      event.psn ? absl::StrCat(" (PSN ", *event.psn, ")") : "");
}

std::string Describe(const ModelEvent& event) {
  const std::string packet = NameOfPacket(event);
  switch (event.event) {
    case ModelEvent::kDoorbell: return "the doorbell rings";
    case ModelEvent::kSent: return packet + " leaves";
    case ModelEvent::kResent: return packet + " leaves again";
    case ModelEvent::kArrived: return packet + " reaches the responder";
    case ModelEvent::kReplied: return packet + " leaves the responder";
    case ModelEvent::kAnswered: return packet + " comes back";
    case ModelEvent::kDropped:
      return absl::StrCat(packet, " is dropped",
                          event.reason ? ": " + trace::kDropReasons.Spell(*event.reason) : "");
    case ModelEvent::kRetired:
      return "the NIC retires it with " + trace::kStatuses.Spell(event.status);
    default: return absl::StrCat("event ", event.event);
  }
}

std::multimap<Time, std::string> RowsOf(const RequestLife& life) {
  std::multimap<Time, std::string> rows = {{life.posted_at(), "it is posted"}};
  for (const auto& [time, event, omitted_before] : life.steps()) {
    if (omitted_before > 0)
      rows.emplace(time, absl::StrCat("(", omitted_before, " steps left out)"));
    rows.emplace(time, Describe(event));
    if (event.takes == Time::zero()) continue;
    if (event.event == ModelEvent::kDoorbell) {
      rows.emplace(time + event.takes, "it reaches the NIC");
    } else if (event.event == ModelEvent::kRetired) {
      rows.emplace(life.TimeOf(Milestone::kVisible).value_or(time), "its completion is in memory");
    }
  }
  if (const std::optional<RequestLife::Poll>& poll = life.poll()) {
    rows.emplace(poll->time, absl::StrCat("the program gets ", trace::kStatuses.Spell(poll->status),
                                          ", on line ", poll->line));
  }
  return rows;
}

std::string Breakdown(const ModelEvent& retirement) {
  std::vector<std::string> parts;
  for (size_t cause = 0; cause < kDelayNames.size(); ++cause) {
    const int64_t spent = WholeNanoseconds(retirement.*ModelEvent::Causes()[cause]);
    if (spent > 0) parts.push_back(absl::StrCat(std::string(kDelayNames[cause]), " ", spent));
  }
  return absl::StrCat(
      "Its latency by cause, in ns: ", parts.empty() ? "none" : absl::StrJoin(parts, ", "), "\n");
}

}  // namespace

std::string StoryOf(const QueueIdentity& queue, const RequestLife& life) {
  std::string text =
      absl::StrFormat("Line %d: %s of %d bytes with wr_id %#x, posted at %d ns to %s\n\n%12s\n",
                      life.line(), life.OpcodeName(), life.bytes(), life.wr_id(),
                      WholeNanoseconds(life.posted_at()), PlainText(queue.Label()), "ns after");
  for (const auto& [time, what] : RowsOf(life)) {
    absl::StrAppendFormat(&text, "%12d  %s\n", WholeNanoseconds(time - life.posted_at()), what);
  }
  if (const std::optional<ModelEvent>& retirement = life.retirement()) {
    return absl::StrCat(text, "\n", Breakdown(*retirement));
  }
  return absl::StrCat(text, "\n",
                      life.poll() ? "The trace lacks some of the model's events for it.\n"
                                  : "It had not completed when its queue or the trace ended.\n");
}

}  // namespace fauxnic
