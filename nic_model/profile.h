#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/units.h"

namespace fauxnic {

class Schema;

// A NIC as data. The built-in ones are the files in nic_model/profiles/.
struct Profile {
  struct Identity {
    uint32_t vendor_id = 0;
    uint32_t part_id = 0;
  };

  // Named as in `ibv_device_attr`. Receive queues, shared or not, have the limits of send queues.
  struct Limits {
    uint32_t max_qp = 0;
    uint32_t max_qp_wr = 0;
    uint32_t max_sge = 0;
    uint32_t max_inline_data = 0;
    uint32_t max_rd_atom = 0;
    uint32_t max_cq = 0;
    uint32_t max_cqe = 0;
    uint32_t max_mr = 0;
    uint32_t max_pd = 0;
    uint32_t max_ah = 0;
    uint32_t max_srq = 0;
  };

  struct Timing {
    Time doorbell{};               // From a post until the NIC has its entry.
    Time packet_interval{};        // The least gap between packets entering the transmit pipeline.
    Time transmit{};               // Through that pipeline.
    uint64_t transmit_buffer = 0;  // How far payload is fetched ahead of the port.
    Time receive{};                // Through the receive pipeline.
    Rate dma_rate;                 // Of payload, in each direction.
    Time dma_read{};
    Time dma_write{};
    Time completion{};  // From a request's end until its entry is visible.
  };

  std::string name;
  Rate port_rate;
  uint32_t mtu = 0;
  uint32_t ack_every = 0;
  Identity identity;
  Limits limits;
  Timing timing;
};

std::vector<std::string> BuiltInProfileNames();
absl::StatusOr<Profile> BuiltInProfile(const std::string& name);

// Adds the settings that a configuration may override, with `prefix` before each key.
void BindProfileOverrides(Schema& schema, const std::string& prefix, Profile& profile);

}  // namespace fauxnic
