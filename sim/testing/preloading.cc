// The shim must come before libc, which only LD_PRELOAD can arrange. So a program that links the
// harness starts again with that, before `main`.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "sim/testing/installation.h"
#include "verbs_shim/channel/clock_page.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic::testing {
namespace {

bool IsNamedInPreload(const std::filesystem::path& library) {
  return Variable("LD_PRELOAD").find(library.filename()) != std::string::npos;
}

// LD_PRELOAD has no way to quote some characters. The descriptor outlives the exec.
std::filesystem::path PlainNameOf(const std::filesystem::path& folder) {
  if (folder.string().find_first_of(" :$") == std::string::npos) return folder;
  return "/proc/" + std::to_string(getpid()) + "/fd/" +
         std::to_string(open(folder.c_str(), O_PATH));
}

// glibc gives a constructor the arguments of `main`.
__attribute__((constructor)) void StartAgainWithOurLibraries(int /*count*/, char** arguments) {
  const std::filesystem::path& root = InstallationRoot();
  const std::vector<std::filesystem::path> libraries = LibrariesToPreload();
  if (std::ranges::all_of(libraries, IsNamedInPreload)) return;

  std::string list = UsersPreloads();
  const std::filesystem::path plain_root = PlainNameOf(root);
  for (const std::filesystem::path& library : libraries) {
    list += (plain_root / library).string() + ":";
  }
  list.pop_back();
  setenv("LD_PRELOAD", list.c_str(), 1);
  setenv("ASAN_OPTIONS", ("verify_asan_link_order=0:" + Variable("ASAN_OPTIONS")).c_str(), 1);
  // Those of a `fauxnic run` around the tests.
  unsetenv(channel::kSocketVariable);
  unsetenv(channel::kClockVariable);

  // By its real name, which is the one that `ps` and debuggers are to show.
  std::error_code error;
  execv(std::filesystem::read_symlink("/proc/self/exe", error).c_str(), arguments);
  std::perror("fauxnic: cannot start the tests again with its libraries");
  _exit(EXIT_FAILURE);
}

}  // namespace
}  // namespace fauxnic::testing
