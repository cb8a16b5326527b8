#pragma once

#include <filesystem>
#include <string>
#include <vector>

// The files of the installation that this library belongs to.
namespace fauxnic::testing {

inline constexpr const char* kBackendVariable = "FAUXNIC_BACKEND";
inline constexpr const char* kDeviceVariable = "FAUXNIC_DEVICE";

// Empty if it isn't set.
std::string Variable(const char* name);

const std::filesystem::path& InstallationRoot();

// Those that the chosen backend needs, in the order of `fauxnic run`, relative to the root.
std::vector<std::filesystem::path> LibrariesToPreload();

// The libraries of LD_PRELOAD that aren't ours, as a list with a colon after each.
std::string UsersPreloads();

}  // namespace fauxnic::testing
