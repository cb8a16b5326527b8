#include "verbs_shim/driver/efa/address_book.h"

#include "nic_model/abi/efa.h"
#include "nic_model/nic.h"

namespace fauxnic::driver::efa {

// Numbers are reused as late as possible, so that a stale one is noticed.
absl::StatusOr<AddressBook::Entry> AddressBook::Add(const IpAddress& gid) {
  if (const auto found = by_gid_.find(gid); found != by_gid_.end()) {
    return found->second.entry.lock();
  }
  if (by_number_.size() == abi::efa::kUnknownAddress) {
    return absl::ResourceExhaustedError("the domain has address handles for 65,535 GIDs");
  }
  while (next_ == abi::efa::kUnknownAddress || by_number_.contains(next_)) ++next_;
  Listed& listed = by_gid_[gid];
  listed.number = next_++;
  by_number_.emplace(listed.number, gid);
  Entry entry(&listed.number, [this, gid](const uint16_t* number) {
    by_number_.erase(*number);
    by_gid_.erase(gid);
  });
  listed.entry = entry;
  return entry;
}

const IpAddress* AddressBook::GidOf(uint16_t number) const {
  const auto found = by_number_.find(number);
  return found != by_number_.end() ? &found->second : nullptr;
}

std::optional<uint16_t> AddressBook::NumberOf(HostId host) const {
  const auto found = by_gid_.find(fauxnic::GidOf(host, 0));
  if (found == by_gid_.end()) return std::nullopt;
  return found->second.number;
}

}  // namespace fauxnic::driver::efa
