#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include <absl/status/statusor.h>

#include "core/address.h"

namespace fauxnic::driver::efa {

// The address handles of one protection domain. Those for one GID share a number.
class AddressBook {
 public:
  // The number stays in use until the last copy of this has gone, which the book must outlive.
  using Entry = std::shared_ptr<const uint16_t>;

  absl::StatusOr<Entry> Add(const IpAddress& gid);

  // Null if the number is not in use.
  const IpAddress* GidOf(uint16_t number) const;
  std::optional<uint16_t> NumberOf(HostId host) const;

 private:
  struct Listed {
    uint16_t number;
    std::weak_ptr<const uint16_t> entry;
  };

  std::map<IpAddress, Listed> by_gid_;
  std::unordered_map<uint16_t, IpAddress> by_number_;
  uint16_t next_ = 0;
};

}  // namespace fauxnic::driver::efa
