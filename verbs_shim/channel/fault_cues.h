#pragma once

#include <span>
#include <string>

namespace fauxnic::channel {

// These change the faults of a running fabric, at the caller's time. Each returns 0, or an errno
// value with the reason in `complaint`.

// Adds them all, or none.
int AddFaults(const char* fabric, std::span<const std::string> faults, std::string& complaint);
// Of one kind, or with an empty name of all.
int ClearFaultsOf(const char* fabric, const std::string& kind, std::string& complaint);

}  // namespace fauxnic::channel
