#include "sim/launcher/hardware.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include <absl/strings/str_cat.h>

namespace fauxnic {
namespace {

// The raw call, since within another run the shim would answer for its own device.
bool ReallyAllows(const std::string& path, int mode) {
  return syscall(SYS_access, path.c_str(), mode) == 0;
}

}  // namespace

// A container's sysfs shows the machine's devices even if it was given none of their files.
absl::StatusOr<std::string> Hardware::FindDevice() {
  constexpr int kMaxDevices = 256;
  std::string obstacle = "this machine has no RDMA device";
  for (int number = 0; number < kMaxDevices; ++number) {
    if (!ReallyAllows(absl::StrCat("/sys/class/infiniband_verbs/uverbs", number), F_OK)) continue;
    std::string file = absl::StrCat("/dev/infiniband/uverbs", number);
    if (ReallyAllows(file, R_OK | W_OK)) return file;
    obstacle = absl::StrCat("this machine's RDMA device can't be opened (", file, ": ",
                            std::strerror(errno), ")");
  }
  return absl::NotFoundError(obstacle);
}

}  // namespace fauxnic
