#include "verbs_shim/driver/cm/port_table.h"

#include <algorithm>
#include <cerrno>

namespace fauxnic::driver {

int PortTable::Add(Binding& binding) {
  for (int port = kFirstEphemeral; binding.address.port == 0; ++port) {
    if (port > kLastEphemeral) return EADDRNOTAVAIL;
    if (!by_service_.contains(Binding::ServiceId(binding.space, next_ephemeral_))) {
      binding.address.port = next_ephemeral_;
    }
    next_ephemeral_ = next_ephemeral_ < kLastEphemeral ? next_ephemeral_ + 1 : kFirstEphemeral;
  }
  if (const int error = FindConflict(binding, binding.reusable)) return error;
  by_service_.emplace(binding.service_id(), &binding);
  return 0;
}

void PortTable::Remove(const Binding& binding) {
  const auto [first, last] = by_service_.equal_range(binding.service_id());
  const auto own = std::find_if(first, last, [&](auto& entry) { return entry.second == &binding; });
  if (own != last) by_service_.erase(own);
}

int PortTable::StartListening(Binding& binding) {
  if (const int error = FindConflict(binding, false)) return error;
  binding.reusable = false;
  binding.listening = true;
  return 0;
}

// Unlike its sockets, Linux's rdma_cm gives another error where either address is a wildcard.
int PortTable::FindConflict(const Binding& binding, bool sharing) const {
  const SocketAddress& ours = binding.address;
  for (auto [entry, last] = by_service_.equal_range(binding.service_id()); entry != last; ++entry) {
    const Binding& other = *entry->second;
    if (&other == &binding || (sharing && other.reusable)) continue;
    if (binding.one_family && other.one_family && ours.is_ipv4() != other.address.is_ipv4())
      continue;
    if (ours.is_any() || other.address.is_any()) return EADDRNOTAVAIL;
    if (ours.ip == other.address.ip) return EADDRINUSE;
  }
  return 0;
}

CmId* PortTable::FindListener(uint64_t service_id, const IpAddress& address) const {
  for (auto [entry, last] = by_service_.equal_range(service_id); entry != last; ++entry) {
    const Binding& binding = *entry->second;
    const bool right_family = !binding.one_family || binding.address.is_ipv4() == address.is_ipv4();
    const bool covers = binding.address.is_any() ? right_family : binding.address.ip == address;
    if (binding.listening && covers) return &binding.id;
  }
  return nullptr;
}

bool PortTable::HasListener(uint64_t service_id) const {
  const auto [first, last] = by_service_.equal_range(service_id);
  return std::any_of(first, last, [](const auto& entry) { return entry.second->listening; });
}

}  // namespace fauxnic::driver
