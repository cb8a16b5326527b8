#pragma once

#include <cstdint>
#include <map>

#include "verbs_shim/driver/cm/address.h"

namespace fauxnic::driver {

class CmId;

// An ID's claim to a port.
struct Binding {
  uint64_t service_id() const { return ServiceId(space, address.port); }
  static uint64_t ServiceId(uint16_t space, uint16_t port) { return uint64_t{space} << 16 | port; }

  CmId& id;
  uint16_t space;
  SocketAddress address = {};
  bool reusable = false;
  bool one_family = false;
  bool listening = false;
};

// One host's rdma_cm ports, which are apart from TCP's and UDP's. Calls give 0 or an errno value.
class PortTable {
 public:
  // Chooses a port if the binding's is 0.
  int Add(Binding& binding);
  void Remove(const Binding& binding);
  // A listener shares its address with nobody.
  int StartListening(Binding& binding);

  CmId* FindListener(uint64_t service_id, const IpAddress& address) const;
  bool HasListener(uint64_t service_id) const;

 private:
  static constexpr uint16_t kFirstEphemeral = 32768;
  static constexpr uint16_t kLastEphemeral = 60999;

  int FindConflict(const Binding& binding, bool sharing) const;

  std::multimap<uint64_t, const Binding*> by_service_;
  uint16_t next_ephemeral_ = kFirstEphemeral;
};

}  // namespace fauxnic::driver
