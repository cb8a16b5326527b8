#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/channel/socket.h"
#include "verbs_shim/driver/cm/address.h"

namespace fauxnic::driver {

class CmService;

// Whether a listener that is bound to `bound` takes a connection to `wanted`.
bool Covers(const SocketAddress& bound, const SocketAddress& wanted);

// The rdma_cm IDs that listen, in any port space, for `fauxnic wait`.
class Listeners {
 public:
  explicit Listeners(CmService& cm) : cm_(cm) {}

  // For each command that has succeeded on the channel.
  void Note(const channel::CmCommand& command, int channel, HostId host);
  bool Has(HostId host, const SocketAddress& address);

 private:
  struct Listener {
    HostId host;
    SocketAddress address;
    channel::Descriptors channel;  // By O_PATH, which doesn't keep it open.
  };

  // Nothing if the ID or its channel has gone.
  std::optional<SocketAddress> AddressOf(uint32_t id, const channel::Descriptors& channel);
  void ForgetClosed();

  CmService& cm_;
  std::map<uint32_t, Listener> by_id_;
};

}  // namespace fauxnic::driver
