#include "nic_model/jetty/inbox.h"

#include "nic_model/jetty/channel.h"
#include "nic_model/jetty/jfr.h"
#include "nic_model/jetty/switchboard.h"
#include "nic_model/nic.h"

namespace fauxnic {

Inbox::Inbox(Nic& nic, Parts parts)
    : nic_(nic),
      parts_(std::move(parts)),
      memory_(nic, account().id(), parts_.jfr.receives().domain(), parts_.domain,
              account().footprint()),
      receives_({nic.simulation(), nic.pcie(), account().id(), account().counters, *this},
                parts_.jfr.receives(), parts_.completions, true),
      target_(parts_.jfr.settings(), account().counters, memory_, *this) {
  nic.switchboard().List(account().id().number).inbox = this;
  parts_.jfr.inboxes_.push_back(this);
}

Inbox::~Inbox() {
  parts_.on_broken = [](std::string_view /*cause*/) {};
  Stop(false);
  std::erase(parts_.jfr.inboxes_, this);
  nic_.switchboard().List(account().id().number).inbox = nullptr;
}

void Inbox::Stop(bool flushes) {
  responses_.clear();
  target_.Stop(memory_.Abort(), flushes);
  parts_.completions.Expedite(account().id().number);
}

void Inbox::FlushPosted() {
  receives_.FlushAll();
  parts_.completions.Expedite(account().id().number);
}

bool Inbox::accepting() const {
  return open_ && parts_.jfr.state() == JettyState::kReady && !parts_.domain.memory.gone();
}

bool Inbox::Claim(ReceiveRequest& receive) {
  if (receives_.queue().Available() == 0) return false;
  receives_.ClaimInto(receive);
  return true;
}

void Inbox::Respond(datagram::ChannelReceiver& receiver, const datagram::Ticket& ticket,
                    const Segment& source) {
  const IpAddress& peer = receiver.context().route.destination;
  std::unique_ptr<Responses>& responses = responses_[{peer, ticket.priority}];
  if (!responses) {
    Channel& channel = nic_.switchboard().ChannelTo(peer);
    responses = std::make_unique<Responses>(
        Enrolment{nic_.transmitter(), account(), channel.ContextsWith(account().id()),
                  ticket.priority},
        receiver, memory_);
    responses->Repace(channel.pace_of_responses(), nullptr);
  }
  responses->Add(ticket, source);
}

void Inbox::OnTrouble(std::string_view cause) {
  nic_.simulation().Emit(event::Trouble{.qp = account().id(), .cause = cause});
}

}  // namespace fauxnic
