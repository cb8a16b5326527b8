#pragma once

#include <cstdint>
#include <memory>

#include <absl/status/statusor.h>
#include <infiniband/verbs.h>

#include "nic_model/nic.h"

namespace fauxnic::driver {

inline constexpr const char* kDeviceName = "faux0";

// Shares one of a device's limits among its contexts.
class Quota {
 public:
  struct GiveBack {
    void operator()(Quota* quota) const { ++quota->left_; }
  };
  using Share = std::unique_ptr<Quota, GiveBack>;

  explicit Quota(uint32_t limit) : left_(limit) {}

  absl::StatusOr<Share> Take() {
    if (left_ == 0) return absl::ResourceExhaustedError("the device's limit is reached");
    --left_;
    return Share(this);
  }

 private:
  uint32_t left_;
};

// One host's NIC, as verbs describe it.
struct Device {
  explicit Device(Nic& model);

  uint64_t guid() const;
  ibv_mtu active_mtu() const;
  bool mlx5dv() const { return nic.profile().identity.mlx5dv; }
  ibv_device_attr attributes() const;
  ibv_device_attr_ex extended_attributes() const;
  ibv_port_attr port_attributes() const;

  Nic& nic;
  const Profile::Limits& limits;
  Quota domains;
  Quota regions;
  Quota addresses;
  Quota cqs;
  Quota srqs;
  Quota qps;
  Quota rate_entries{1 << 20};  // Any number of them may share a place in the rate table.
};

constexpr uint32_t BytesOf(ibv_mtu mtu) { return 128U << mtu; }

}  // namespace fauxnic::driver
