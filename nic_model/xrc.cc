#include "nic_model/xrc.h"

#include <utility>

#include "nic_model/nic.h"
#include "nic_model/queue_pair.h"

namespace fauxnic {

// Stands for the memory and the queues that a receiving queue pair doesn't have.
struct XrcDomain::Vacancy final : AddressSpace, SendRing, ReceiveRing, CompletionRing {
  explicit Vacancy(Nic& nic) : completions(nic, *this, nullptr, nullptr) {}

  size_t Read(std::span<const Transfer> /*transfers*/) override { return 0; }
  size_t Write(std::span<const Transfer> /*transfers*/) override { return 0; }
  bool gone() const override { return false; }

  uint32_t depth() const override { return 0; }
  uint64_t cookie() const override { return 0; }
  uint64_t produced() const override { return 0; }
  void SetMode(PostingMode /*mode*/) override {}
  void Read(uint64_t /*position*/, SendRequest& /*request*/) override {}
  void Read(uint64_t /*position*/, ReceiveRequest& /*request*/) override {}

  bool Write(Time /*now*/, const Completion& /*completion*/) override { return true; }
  void MarkOverrun() override {}
  bool TakeNotification(bool /*solicited*/) override { return false; }

  ProtectionDomain domain{*this};
  ReceiveQueue receives{domain, *this, nullptr};
  CompletionQueue completions;
};

XrcDomain::XrcDomain(Nic& nic) : nic_(nic), vacancy_(std::make_unique<Vacancy>(nic)) {}

XrcDomain::~XrcDomain() = default;

QueuePairParts XrcDomain::TargetParts(AsyncEventHandler on_event) {
  return {.service = Service::kExtended,
          .domain = vacancy_->domain,
          .send_ring = *vacancy_,
          .send_completions = vacancy_->completions,
          .receive_queue = vacancy_->receives,
          .receive_queue_is_shared = true,
          .receive_completions = vacancy_->completions,
          .on_event = std::move(on_event),
          .xrc_domain = this};
}

XrcDomain::Member::Member(XrcDomain& domain, uint32_t number, ReceiveQueue& receives,
                          CompletionQueue& completions)
    : domain_(domain), number_(number) {
  domain.queues_.emplace(number, Queue{receives, completions});
}

XrcDomain::Member::~Member() {
  domain_.nic_.Settle();
  domain_.queues_.erase(number_);
  for (const auto& [serial, target] : domain_.targets_) target->Forget(number_);
}

XrcReceives::XrcReceives(const QueueContext& context, XrcDomain& domain, DmaChannel& memory)
    : context_(context), domain_(domain), memory_(memory) {
  domain.targets_.emplace(context.qp.serial, this);
}

XrcReceives::~XrcReceives() { domain_.targets_.erase(context_.qp.serial); }

bool XrcReceives::Select(uint32_t number) {
  const auto found = domain_.queues_.find(number);
  if (found == domain_.queues_.end()) {
    memory_.UseDomain(domain_.vacancy_->domain);
    return false;
  }
  const auto& [receives, completions] = found->second;
  selected_ = &by_queue_.try_emplace(number, context_, receives, completions, false).first->second;
  memory_.UseDomain(receives.domain());
  return true;
}

bool XrcReceives::Claim() {
  if (!selected_->Claim()) return false;
  claimed_.Push(selected_);
  return true;
}

void XrcReceives::CompleteOldestClaim(const Arrival& arrival) {
  claimed_.Pop()->CompleteOldestClaim(arrival);
}

void XrcReceives::FlushClaimed() {
  while (!claimed_.empty()) CompleteOldestClaim({.status = WorkStatus::kFlushed});
}

void XrcReceives::ExpediteCompletions() {
  for (auto& [number, claims] : by_queue_) claims.completions().Expedite(context_.qp.number);
}

void XrcReceives::Forget(uint32_t number) {
  const auto found = by_queue_.find(number);
  if (found == by_queue_.end()) return;
  if (!found->second.empty())
    context_.owner.OnQueueBroken("an SRQ was destroyed in the middle of a message");
  found->second.completions().Expedite(context_.qp.number);
  by_queue_.erase(found);
  memory_.UseDomain(domain_.vacancy_->domain);
}

}  // namespace fauxnic
