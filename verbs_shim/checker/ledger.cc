// The ledger's requests.

#include "verbs_shim/checker/ledger.h"

#include <array>

#include <infiniband/verbs.h>

#include "nic_model/abi/fingerprint.h"
#include "verbs_shim/hook/readable.h"

namespace fauxnic::checker {
namespace {

using abi::SendOpcode;
using channel::Flaw;
using Order = channel::Checker::Order;

}  // namespace

bool Ledger::Request::fetches() const {
  return send == nullptr ||
         (send->opcode >= SendOpcode::kRead && send->opcode <= SendOpcode::kFetchAdd);
}

bool Ledger::Request::IsSureToLand() const {
  return send != nullptr && fetches() && (send->flags & abi::send_flag::kSignalled) != 0 &&
         queue->mode.load() == abi::RingMode::kOpen;
}

std::string Ledger::Request::Name() const {
  constexpr std::array kNames = {"send ", "write ", "read ", "atomic ", "atomic ", "atomic write "};
  const char* const kind = send == nullptr ? "receive " : kNames[static_cast<size_t>(send->opcode)];
  std::string owner = qp == 0 ? "an SRQ" : "QP " + Hex(qp);
  if (queue_kind != nullptr) owner = std::string(queue_kind) + ' ' + std::to_string(qp);
  return kind + std::to_string(id) + " of " + owner;
}

uint64_t Ledger::FingerprintOf(const Request& request) {
  abi::Fingerprint fingerprint;
  for (const Use& use : request.uses) {
    // Reading memory that has gone would crash the program, which is no report.
    if (!IsReadable(use.range.begin, use.range.length())) return 0;
    for (uint64_t at = use.range.begin; at < use.range.end; at += abi::Fingerprint::kBlockSize) {
      fingerprint.Add({reinterpret_cast<const std::byte*>(at),
                       std::min(abi::Fingerprint::kBlockSize, use.range.end - at)});
    }
  }
  return fingerprint.value();
}

void Ledger::OnPosting(Reporter& context, const channel::Checker::Post& post) {
  const Stack* const here = Here();
  if (post.send != nullptr) post.send->tag = reinterpret_cast<uint64_t>(here);
  Queue& queue = queues_[&post.queue];
  queue.context = &context;
  queue.sends = post.send != nullptr;
  if (post.segments.empty()) return;

  const Request fresh = {&context, &post.queue, post.kind, post.qp,
                         post.id,  post.send,   here,      NextMoment()};
  Request& request = queue.requests.try_emplace(queue.requests.end(), post.position, fresh)->second;
  if (post.send != nullptr) sending_.insert(&post.queue);

  const bool unchanging = post.send != nullptr && post.send->opcode <= SendOpcode::kRead;
  request.fingerprint = unchanging && context.Wants(Flaw::kBufferChanged) ? 1 : 0;
  for (const auto& [iova, length, key] : post.segments) {
    if (length == 0) continue;
    const auto found = registrations_.find({&context, key});
    const channel::Checker::Region region =
        found != registrations_.end() ? found->second.region : channel::Checker::Region{};
    // The NIC will refuse it, or it is in device memory.
    if (iova < region.iova || length > region.length ||
        iova - region.iova > region.length - length) {
      request.fingerprint = 0;
      continue;
    }
    const uint64_t address = region.address + iova - region.iova;
    const Range range = {address, address + length};
    if (!region.pinned) NextMoment(range);
    CheckRegistration(request, found->second, range);
    CheckOverlaps(request, range, post.order);
    request.uses.push_back({range, key, IndexOf(request).Add(range, request)});
  }
  if (request.fingerprint != 0) request.fingerprint = FingerprintOf(request);
}

void Ledger::CheckOverlaps(Request& request, Range range, Order order) {
  const auto conflict = [&](Request& earlier, Range overlap) {
    earlier.fingerprint = request.fingerprint = 0;
    // A fence waits for reads, and a read's data comes only after what was sent before it.
    const bool ordered = earlier.queue == request.queue && request.send != nullptr &&
                         (order == Order::kAfterThem ||
                          (earlier.fetches() ? (request.send->flags & abi::send_flag::kFenced) != 0
                                             : order == Order::kAsInVerbs));
    if (&earlier == &request || ordered) return;
    request.context->Report(
        Flaw::kOverlap,
        {{"posted at", request.posted_at}, {"the other was posted at", earlier.posted_at}}, [&] {
          return request.Name() + " uses " + TextOf(overlap) + " while " + earlier.Name() +
                 " is in flight with them, and the NIC writes them for " +
                 (request.fetches() == earlier.fetches() ? "both"
                  : request.fetches()                    ? "the first"
                                                         : "the second");
        });
  };
  // The one that is found has met the others already.
  written_.ForEachIn(range, [&](Request& earlier, Range overlap) {
    conflict(earlier, overlap);
    return false;
  });
  if (!request.fetches()) return;
  read_.ForEachIn(range, [&](Request& earlier, Range overlap) {
    conflict(earlier, overlap);
    return true;
  });
}

void Ledger::ReportMishap(const Request& request) {
  if (!request.mishap) return;
  const Mishap& mishap = *request.mishap;
  request.context->Report(mishap.flaw,
                          {{"posted at", request.posted_at}, {"given up at", mishap.at}}, [&] {
                            return "the buffer of " + request.Name() + ", " + TextOf(mishap.range) +
                                   ", " + mishap.how + " before its completion was polled";
                          });
}

void Ledger::CheckUnchanged(const Request& request) {
  if (request.fingerprint == 0 || request.uses.empty()) return;
  const auto differ = [](uint64_t one, uint64_t other) {
    return one != 0 && other != 0 && one != other;
  };
  const abi::ReadWitness& seen = request.send->witness;
  const uint64_t now = FingerprintOf(request);
  const bool overwritten = request.fetches() && differ(request.fingerprint, seen.before_landing);
  if (!overwritten && !differ(request.fetches() ? seen.after_landing : request.fingerprint, now))
    return;
  request.context->Report(Flaw::kBufferChanged, {{"posted at", request.posted_at}}, [&] {
    return "the buffer of " + request.Name() + ", " + TextOf(request.uses.front().range) +
           (request.uses.size() > 1 ? " and more segments" : "") +
           (overwritten ? ", was written while the read was outstanding, and then the late data "
                          "landed on it"
                        : ", was changed between its post and the polling of its completion");
  });
}

// Returns whether it brought the program data.
bool Ledger::Retire(Queue& queue, std::map<uint64_t, Request>::iterator entry, uint8_t status) {
  const Request& request = entry->second;
  if (status != IBV_WC_WR_FLUSH_ERR) ReportMishap(request);
  if (status == IBV_WC_SUCCESS && !request.mishap) CheckUnchanged(request);
  const bool news = status == IBV_WC_SUCCESS && request.fetches();
  for (const Use& use : request.uses) IndexOf(request).Remove(use.place);
  if (queue.requests.size() == 1) sending_.erase(request.queue);
  queue.requests.erase(entry);
  return news;
}

// A reply may tell a program that its request is done, and then it needn't wait for a completion.
void Ledger::RetireWhatIsDone() {
  for (auto next = sending_.begin(); next != sending_.end();) {
    const abi::WorkRingHeader& header = **next++;
    Queue& queue = queues_[&header];
    const uint64_t retired = header.retired.load(std::memory_order_acquire);
    // Only its completion tells whether one of a broken queue was flushed.
    if (header.mode.load() != abi::RingMode::kOpen) continue;
    while (!queue.requests.empty() && queue.requests.begin()->first < retired) {
      Retire(queue, queue.requests.begin(), IBV_WC_SUCCESS);
    }
  }
}

void Ledger::OnPolled(const abi::WorkRingHeader& header, uint64_t position, uint8_t status,
                      bool alone) {
  Queue& queue = queues_[&header];
  // A receive without a buffer has no entry.
  bool news = status == IBV_WC_SUCCESS && !queue.sends;
  if (const auto own = queue.requests.find(position - 1); own != queue.requests.end()) {
    news = Retire(queue, own, status);
  }
  // Those before it that had no completion of their own have succeeded.
  while (queue.sends && !alone && !queue.requests.empty() &&
         queue.requests.begin()->first < position) {
    Retire(queue, queue.requests.begin(),
           status == IBV_WC_WR_FLUSH_ERR ? status : uint8_t{IBV_WC_SUCCESS});
  }
  if (news) RetireWhatIsDone();
}

void Ledger::OnEmptied(const abi::WorkRingHeader& header) {
  Queue& queue = queues_[&header];
  while (!queue.requests.empty()) Retire(queue, queue.requests.begin(), IBV_WC_WR_FLUSH_ERR);
  queues_.erase(&header);
}

void Ledger::OnClosed(const Reporter& context) {
  for (auto next = queues_.begin(); next != queues_.end();) {
    const auto& [header, queue] = *next++;
    if (queue.context == &context) OnEmptied(*header);
  }
  for (auto next = registrations_.lower_bound({&context, 0});
       next != registrations_.end() && next->first.first == &context;) {
    OnDeregistered(context, (next++)->first.second);
  }
}

}  // namespace fauxnic::checker
