#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include <absl/status/statusor.h>
#include <infiniband/verbs.h>

#include "nic_model/nic.h"

namespace fauxnic::driver {

inline constexpr const char* kDeviceName = "faux0";

// Shares one of a device's limits among its contexts.
class Quota {
 public:
  struct GiveBack {
    void operator()(Quota* quota) const { quota->left_ += amount; }
    uint64_t amount;
  };
  using Share = std::unique_ptr<Quota, GiveBack>;

  explicit Quota(uint64_t limit) : left_(limit) {}

  absl::StatusOr<Share> Take(uint64_t amount = 1) {
    if (left_ < amount) return absl::ResourceExhaustedError("the device's limit is reached");
    left_ -= amount;
    return Share(this, {amount});
  }

 private:
  uint64_t left_;
};

struct Xrcd;

// One host's NIC, as verbs describe it.
struct Device {
  // Of queue pairs to multicast groups, however they are spread.
  static constexpr uint32_t kMaxAttachments = 65536;

  explicit Device(Nic& model);

  uint64_t guid() const;
  ibv_mtu active_mtu() const;
  uint64_t clock_khz() const { return nic.profile().clock_hertz / 1000; }
  bool mlx5dv() const { return nic.profile().identity.mlx5dv; }
  bool is_efa() const { return nic.profile().identity.interface == Interface::kEfa; }
  ibv_device_attr attributes() const;
  ibv_device_attr_ex extended_attributes() const;
  ibv_port_attr port_attributes() const;

  Nic& nic;
  const Profile::Limits limits;
  Quota domains;
  Quota regions;
  Quota windows;
  Quota memory;  // In bytes.
  Quota addresses;
  Quota cqs;
  Quota srqs;
  Quota qps;
  Quota rate_entries{1 << 20};  // Any number of them may share a place in the rate table.
  Quota attachments{kMaxAttachments};

  std::map<std::pair<dev_t, ino_t>, std::weak_ptr<Xrcd>> xrcds_by_file;
  uint32_t last_srq_number;
};

constexpr uint32_t BytesOf(ibv_mtu mtu) { return 128U << mtu; }

}  // namespace fauxnic::driver
