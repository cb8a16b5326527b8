#include "nic_model/jetty/account.h"

#include "nic_model/jetty/switchboard.h"
#include "nic_model/nic.h"

namespace fauxnic {

Account::Account(Nic& nic, Kind kind, uint32_t number, std::string_view service)
    : nic_(nic),
      kind_(kind),
      id_{.host = nic.host(), .number = number, .serial = ++nic.simulation().queue_pairs_made} {
  nic.switchboard().Open(*this);
  nic.simulation().Emit(event::QpCreated{.qp = id_,
                                         .service = service,
                                         .as_requester = footprint_,
                                         .as_responder = footprint_,
                                         .connectionless = true});
}

Account::~Account() {
  if (kind_ == Kind::kChannel) return;
  nic_.simulation().Emit(event::QpDestroyed{.qp = id_, .counters = counters});
  nic_.switchboard().Close(*this);
}

}  // namespace fauxnic
