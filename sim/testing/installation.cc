#include "sim/testing/installation.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

namespace fauxnic::testing {
namespace {

constexpr const char* kPrefix = "libfauxnic-";

}  // namespace

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The library's constructor asks first, before the program can leave the folder that a relative
// name starts from.
const std::filesystem::path& InstallationRoot() {
  static const std::filesystem::path root = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(&InstallationRoot), &library);
    std::error_code error;
    return std::filesystem::canonical(library.dli_fname, error).parent_path().parent_path();
  }();
  return root;
}

std::vector<std::filesystem::path> LibrariesToPreload() {
  const auto library = [](const std::string& name) {
    return std::filesystem::path(FAUXNIC_PRELOAD_DIR) / (kPrefix + name + ".so");
  };
  if (Variable(kBackendVariable) == "hardware") return {library("recorder")};
  return {library("recorder"), library("clock"), library("preload"), library("checker")};
}

std::string UsersPreloads() {
  std::string list = Variable("LD_PRELOAD");
  std::ranges::replace(list, ':', ' ');
  std::istringstream libraries(list);
  std::string kept;
  for (std::string library; libraries >> library;) {
    if (!std::filesystem::path(library).filename().string().starts_with(kPrefix)) {
      kept += library + ":";
    }
  }
  return kept;
}

}  // namespace fauxnic::testing
