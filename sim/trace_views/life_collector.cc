#include "sim/trace_views/life_collector.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "core/address_text.h"

namespace fauxnic {

RequestLife* LifeCollector::Queue::Find(uint64_t request) {
  return request - first < lives.size() ? &lives[request - first] : nullptr;
}

void LifeCollector::Write(const trace::Record& record) {
  if (!status_.ok()) return;
  const absl::StatusOr<trace::Meaning> meaning = census_.Apply(record);
  status_ = meaning.status();
  if (!meaning.ok() || !meaning->subject) return;
  const trace::Object& subject = *meaning->subject;
  if (record.As<trace::Destroy>() != nullptr) {
    Close(subject);
    for (const trace::ObjectPtr& member : meaning->destroyed) Close(*member);
    return;
  }
  if (record.As<trace::PostSend>() != nullptr) NotePost(record, *meaning);
  const auto found = queues_.find(subject.serial);
  if (found == queues_.end()) return;

  Queue& queue = found->second;
  const std::optional<uint64_t> request = meaning->request;
  if (const auto* event = record.As<trace::ModelEvent>()) {
    NoteEvent(record.time, *event, queue);
  } else if (const auto* change = record.As<trace::ModifyQp>()) {
    if (change->state == uint32_t{IBV_QPS_RESET}) HandOnAll(queue);
  } else if (const auto* completion = record.As<trace::Completion>();
             completion != nullptr && request) {
    // A jetty's earlier requests may not be over.
    queue.polled = subject.sends_posted - subject.sends.size();
    if (RequestLife* const life = queue.Find(*request)) {
      life->Add({.time = record.time, .line = record.line, .status = completion->status});
    }
  }
  while (OldestIsOver(queue)) HandOnOldest(queue);
}

LifeCollector::Queue& LifeCollector::QueueOf(const trace::Object& qp) {
  const auto [entry, is_new] = queues_.try_emplace(qp.serial);
  if (is_new) {
    const auto& made = qp.made<trace::CreateQp>();
    const std::vector<IpAddress>& gids = census_.hosts()[qp.host].gids;
    const auto ipv4 = std::ranges::find_if(gids, &IpAddress::is_ipv4);
    entry->second = {
        .identity = {.serial = qp.serial,
                     .qpn = qp.qpn,
                     .address = gids.empty() ? absl::StrCat("host ", qp.host)
                                             : FormatAddress(ipv4 != gids.end() ? *ipv4 : gids[0]),
                     .name = made.name},
        .reliable = qp.is_reliable(),
        .depth = made.max_send_wr};
  }
  return entry->second;
}

void LifeCollector::NotePost(const trace::Record& record, const trace::Meaning& meaning) {
  Queue& queue = QueueOf(*meaning.subject);
  if (!std::exchange(queue.call_goes_on, record.As<trace::PostSend>()->more)) {
    queue.latest_call = queue.first + queue.lives.size();
  }
  queue.lives.emplace_back(record);
}

// The tail of a trace lacks the first requests. Its first doorbell is then that of the latest call.
void LifeCollector::NoteEvent(Time time, const trace::ModelEvent& event, Queue& queue) {
  if (!queue.cut_off) {
    if (event.event != trace::ModelEvent::kDoorbell) return;
    queue.cut_off = event.request == 0 ? 0 : event.request - queue.latest_call;
  }
  if (RequestLife* const life = queue.Find(event.request - *queue.cut_off)) life->Add(time, event);
}

bool LifeCollector::OldestIsOver(const Queue& queue) {
  // An unreliable message arrives after it has completed.
  constexpr uint64_t kOnTheirWay = 4096;
  if (queue.lives.empty()) return false;
  const bool retired = queue.lives.front().retirement().has_value();
  const bool polled = queue.first < queue.polled;
  if (queue.reliable && retired && polled) return true;
  const bool displaced = queue.lives.size() > queue.depth + (queue.reliable ? 0 : kOnTheirWay);
  return displaced && (retired || polled);
}

void LifeCollector::HandOnOldest(Queue& queue) {
  take_(queue.identity, queue.lives.front());
  queue.lives.pop_front();
  ++queue.first;
}

void LifeCollector::HandOnAll(Queue& queue) {
  while (!queue.lives.empty()) HandOnOldest(queue);
}

void LifeCollector::Close(const trace::Object& object) {
  if (auto closed = queues_.extract(object.serial)) HandOnAll(closed.mapped());
}

absl::Status LifeCollector::Finish() {
  for (auto& [serial, queue] : queues_) HandOnAll(queue);
  return status_;
}

}  // namespace fauxnic
