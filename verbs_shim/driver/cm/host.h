#pragma once

#include <memory>

#include "transport/cm/manager.h"
#include "verbs_shim/driver/cm/management_qp.h"
#include "verbs_shim/driver/cm/port_table.h"
#include "verbs_shim/driver/device.h"

namespace fauxnic::driver {

// What one host's IDs share.
class CmHost {
 public:
  static constexpr uint32_t kMaxIds = 1 << 17;  // A multicast membership counts as one.

  explicit CmHost(Device& device);

  const Device& device() const { return device_; }
  HostId number() const { return device_.nic.host(); }
  cm::Manager& manager() { return manager_; }
  PortTable& ports() { return ports_; }
  Quota& ids() { return ids_; }

 private:
  void OnOpening(std::unique_ptr<cm::Association> association, const cm::Message& opening);

  Device& device_;
  ManagementQp qp_;
  cm::Manager manager_;
  PortTable ports_;
  Quota ids_{kMaxIds};
};

}  // namespace fauxnic::driver
