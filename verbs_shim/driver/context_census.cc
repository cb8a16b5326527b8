// What a context can tell of its objects, for reports.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "nic_model/queue_pair.h"
#include "verbs_shim/driver/context.h"
#include "verbs_shim/driver/dialect.h"
#include "verbs_shim/driver/objects.h"
#include "verbs_shim/driver/qp_attributes.h"

namespace fauxnic::driver {
namespace {

std::string Counted(uint64_t count, const char* thing) {
  return absl::StrCat(count, " ", thing, count == 1 ? "" : "s");
}

std::string StateOf(channel::Handle handle, const Cq& cq) {
  if (cq.model.overrun()) return absl::StrCat("CQ ", handle, ", which has overrun");
  const uint64_t unpolled = cq.ring.unpolled();
  const bool armed = cq.ring.armed();
  return absl::StrCat(
      "CQ ", handle, ", which ",
      unpolled == 0 ? "is empty" : "holds " + Counted(unpolled, "completion"),
      armed ? " and is armed" : " and isn't armed",
      armed && unpolled > 0
          ? " (an arming raises no event for what came before it, so poll again after it)"
          : "");
}

}  // namespace

std::string Context::ListObjects() const {
  std::vector<Dialect::Count> counts = {{qps_.size(), "QP"},
                                        {srqs_.size(), "SRQ"},
                                        {cqs_.size(), "CQ"},
                                        {regions_.size(), "MR"},
                                        {windows_.size(), "MW"},
                                        {addresses_.size(), "AH"},
                                        {device_memories_.size(), "DM"},
                                        {xrcds_.size(), "XRCD"},
                                        {domains_.size(), "PD"}};
  if (dialect_) {
    const std::vector<Dialect::Count> more = dialect_->CountObjects();
    counts.insert(counts.begin(), more.begin(), more.end());
  }
  std::vector<std::string> parts;
  for (const auto& [count, kind] : counts) {
    if (count > 0) parts.push_back(Counted(count, kind));
  }
  return absl::StrJoin(parts, ", ");
}

std::vector<std::string> Context::SourcesOf(uint64_t inode) const {
  std::vector<std::string> sources;
  if (dialect_) sources = dialect_->SourcesOf(inode);
  if (async_events_->program_inode() == inode) sources.emplace_back("an asynchronous event");
  cqs_.ForEach([&](channel::Handle handle, const Cq& cq) {
    const EventSocket* const socket = cq.completion_events.socket();
    if (socket != nullptr && socket->program_inode() == inode) {
      sources.push_back("an event of " + StateOf(handle, cq));
    }
  });
  return sources;
}

// Those with something outstanding come first, since the rest may be cut.
std::vector<std::string> Context::DescribeQueues(const Oversight& oversight) const {
  std::vector<std::string> lines;
  std::vector<std::string> idle;
  if (dialect_) lines = dialect_->DescribeQueues();
  cqs_.ForEach([&](channel::Handle handle, const Cq& cq) {
    if (cq.model.overrun()) {
      lines.push_back(absl::StrCat("CQ ", handle, " has overrun"));
    } else if (const uint64_t unpolled = cq.ring.unpolled(); unpolled > 0) {
      lines.push_back(absl::StrCat("CQ ", handle, " holds ", Counted(unpolled, "completion"),
                                   " not yet polled"));
    }
  });
  qps_.ForEach([&](channel::Handle /*handle*/, const QpHandle& named) {
    const QueuePair& qp = *named.qp->model;
    const std::string obstacle = qp.sends_outstanding() > 0 ? oversight.ObstacleOf(qp) : "";
    (qp.sends_outstanding() > 0 ? lines : idle)
        .push_back(absl::StrFormat("QP %#x is in %s, with %s posted and %s outstanding%s%s",
                                   qp.number(), NameOfState(static_cast<uint32_t>(qp.state())),
                                   Counted(qp.receive_queue().Available(), "receive"),
                                   Counted(qp.sends_outstanding(), "send"),
                                   obstacle.empty() ? "" : ": ", obstacle));
  });
  lines.insert(lines.end(), idle.begin(), idle.end());
  return lines;
}

}  // namespace fauxnic::driver
