#include "sim/replay/matcher.h"

#include <algorithm>
#include <vector>

#include <absl/strings/str_cat.h>

#include "sim/replay/qp_attributes.h"

namespace fauxnic::replay {
namespace {

std::string Spell(std::optional<uint64_t> number) {
  return number ? absl::StrCat(*number) : "none";
}

// Empty if there is none. What the trace leaves out may be anything, but for the immediate.
std::string DifferenceOf(const trace::Completion& recorded, const trace::Completion& replayed,
                         bool in_order) {
  const auto differs = [](const char* what, const std::string& was, const std::string& is) {
    return absl::StrCat("the ", what, " was ", was, ", and is now ", is);
  };
  if (recorded.status != replayed.status) {
    return differs("status", trace::kStatuses.Spell(recorded.status),
                   trace::kStatuses.Spell(replayed.status));
  }
  if (in_order && recorded.wr_id != replayed.wr_id) {
    return differs("queue's next wr_id", absl::StrCat(recorded.wr_id),
                   absl::StrCat(replayed.wr_id));
  }
  if (recorded.status != IBV_WC_SUCCESS) return "";
  if (recorded.opcode && recorded.opcode != replayed.opcode) {
    return differs("opcode", trace::kCompletionOpcodes.Spell(*recorded.opcode),
                   trace::kCompletionOpcodes.Spell(replayed.opcode.value_or(0)));
  }
  if (recorded.byte_len && replayed.byte_len && recorded.byte_len != replayed.byte_len) {
    return differs("length", Spell(recorded.byte_len), Spell(replayed.byte_len));
  }
  if (recorded.immediate == replayed.immediate) return "";
  return differs("immediate", Spell(recorded.immediate), Spell(replayed.immediate));
}

trace::Completion InTheModelsTerms(const Step& step) {
  auto recorded = std::get<trace::Completion>(step.record.body);
  recorded.status = JettyStatusOf(recorded);
  // Some releases of libefa call every request a send.
  if (!step.receive) recorded.opcode.reset();
  return recorded;
}

void Remove(Fifo<Arrived>& queue, size_t index) {
  for (; index > 0; --index) queue[index] = queue[index - 1];
  queue.DropFront();
}

}  // namespace

// Only each sender's own order counts. Where several senders had one number, any of them will do.
Matcher::Verdict Matcher::Take(const Step& step) const {
  const auto& recorded = std::get<trace::Completion>(step.record.body);
  const trace::Object& qp = *step.subject->object;
  if (qp.is_jetty()) return TakeInAnyOrder(step);
  Fifo<Arrived>& queue = step.receive ? step.subject->received : step.subject->sent;
  const bool of_datagram = step.receive && qp.type == IBV_QPT_UD;
  const bool of_xrc = qp.type == IBV_QPT_XRC_RECV;
  const bool in_order = !step.receive || !(of_datagram || of_xrc || qp.srq);
  const auto known =
      of_datagram && recorded.src_qp ? senders_.find(*recorded.src_qp) : senders_.end();
  const std::set<uint32_t>* const senders = known != senders_.end() ? &known->second : nullptr;

  std::vector<uint32_t> passed_over;
  for (size_t i = 0; i < queue.size(); ++i) {
    const trace::Completion& replayed = queue[i].completion;
    const uint32_t sender = replayed.src_qp.value_or(0);
    if (of_xrc && step.helper && queue[i].cq != step.helper->resource.get()) continue;
    if (senders != nullptr && replayed.status == IBV_WC_SUCCESS &&
        (!senders->contains(sender) || std::ranges::count(passed_over, sender) > 0)) {
      continue;
    }
    std::string how = DifferenceOf(recorded, replayed, in_order);
    if (how.empty()) {
      Remove(queue, i);
      return {.has_come = true};
    }
    passed_over.push_back(sender);
    if (senders == nullptr || replayed.status != IBV_WC_SUCCESS ||
        passed_over.size() == senders->size()) {
      return {true, std::make_unique<Difference>(Difference{std::move(how), replayed})};
    }
  }
  return {};
}

bool Matcher::StandsFor(const trace::Completion& replayed, const Step& step) const {
  const auto& recorded = std::get<trace::Completion>(step.record.body);
  if (!step.receive) return replayed.wr_id == recorded.wr_id;
  const auto known = recorded.src_qp ? senders_.find(*recorded.src_qp) : senders_.end();
  return known == senders_.end() || !replayed.src_qp || known->second.contains(*replayed.src_qp);
}

Matcher::Verdict Matcher::TakeInAnyOrder(const Step& step) const {
  const trace::Completion recorded = InTheModelsTerms(step);
  Fifo<Arrived>& queue = step.receive ? step.subject->received : step.subject->sent;
  for (size_t i = 0; i < queue.size(); ++i) {
    const trace::Completion& replayed = queue[i].completion;
    if (!StandsFor(replayed, step) || !DifferenceOf(recorded, replayed, false).empty()) continue;
    Remove(queue, i);
    return {.has_come = true};
  }
  return {};
}

std::optional<Matcher::Difference> Matcher::Nearest(const Step& step) const {
  if (step.record.As<trace::Completion>() == nullptr || !step.subject->object->is_jetty())
    return {};
  const Fifo<Arrived>& queue = step.receive ? step.subject->received : step.subject->sent;
  for (size_t i = 0; i < queue.size(); ++i) {
    const trace::Completion& replayed = queue[i].completion;
    if (!StandsFor(replayed, step)) continue;
    return Difference{DifferenceOf(InTheModelsTerms(step), replayed, false), replayed};
  }
  return {};
}

}  // namespace fauxnic::replay
