#include "nic_model/jetty/jfr.h"

#include <utility>

#include "nic_model/jetty/inbox.h"
#include "nic_model/jetty/switchboard.h"
#include "nic_model/nic.h"

namespace fauxnic {

Jfr::Jfr(Nic& nic, ReceiveQueue& receives, TargetSettings settings)
    : nic_(nic), receives_(receives), settings_(std::move(settings)) {
  receives.ring().SetMode(PostingMode::kOpen);
}

Jfr::Jfr(Nic& nic, ReceiveQueue& receives, TargetSettings settings, const Address& address)
    : Jfr(nic, receives, std::move(settings)) {
  on_event_ = address.on_event;
  account_ = std::make_unique<Account>(nic, Account::Kind::kQueue, address.number, address.service);
  inbox_ = std::make_unique<Inbox>(
      nic, Inbox::Parts{*account_, receives.domain(), *this, address.completions,
                        [this](std::string_view cause) { Break(cause); }});
  inbox_->set_open(true);
  nic.switchboard().List(address.number).jfr = this;
}

Jfr::~Jfr() {
  inbox_.reset();
  if (account_) nic_.switchboard().Unlist(account_->id().number);
}

void Jfr::Modify(JettyState state) {
  if (std::exchange(state_, state) == state) return;
  if (state == JettyState::kReady) return receives_.ring().SetMode(PostingMode::kOpen);

  const bool error = state == JettyState::kError;
  receives_.ring().SetMode(error ? PostingMode::kFlushing : PostingMode::kClosed);
  for (Inbox* inbox : inboxes_) inbox->Stop(error);
  RingDoorbell();
  if (!error) receives_.Discard();
}

bool Jfr::Break(std::string_view cause) {
  if (state_ != JettyState::kReady || !account_) return false;
  nic_.simulation().Emit(event::Trouble{.qp = account_->id(), .cause = cause});
  Modify(JettyState::kError);
  on_event_(AsyncEvent::kQpFatal);
  return true;
}

void Jfr::RingDoorbell() {
  if (state_ == JettyState::kError && inbox_) inbox_->FlushPosted();
}

}  // namespace fauxnic
