#include "nic_model/jetty/jetty.h"

#include "nic_model/jetty/inbox.h"

namespace fauxnic {

Jetty::Jetty(Nic& nic, const Parts& parts, const JfsSettings& settings, Jfr& jfr,
             CompletionQueue& receive_completions)
    : Jfs(nic, parts, settings),
      inbox_(std::make_unique<Inbox>(
          nic, Inbox::Parts{account(), parts.domain, jfr, receive_completions,
                            [this](std::string_view cause) { Break(cause); }})) {
  inbox_->set_open(true);
}

Jetty::~Jetty() = default;

void Jetty::OnStateChange() {
  const bool open = state() == JettyState::kReady || state() == JettyState::kSuspended;
  inbox_->set_open(open);
  if (open) return;
  inbox_->Stop(state() == JettyState::kError);
  RingReceiveDoorbell();
}

void Jetty::RingReceiveDoorbell() {
  if (state() == JettyState::kError && !settings().marks) inbox_->FlushPosted();
}

}  // namespace fauxnic
