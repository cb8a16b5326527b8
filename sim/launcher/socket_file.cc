#include "sim/launcher/socket_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <thread>

#include "core/status_macros.h"
#include "verbs_shim/channel/socket.h"

namespace fauxnic {
namespace {

// 0 if there is no socket.
ino_t InodeOfSocket(const std::string& path) {
  struct stat file{};
  return lstat(path.c_str(), &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

// Keeps two fabrics that start together from each taking the other's new socket for a stale one.
// They hold it for an instant, so a lock that lasts is somebody else's, and is gone past.
UniqueFd LockBriefly(const std::filesystem::path& folder) {
  UniqueFd lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; tries < 100; ++tries) {
    if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return lock;
}

absl::Status RemoveIfStale(const std::string& path) {
  if (InodeOfSocket(path) == 0) return absl::OkStatus();
  if (channel::Connect(path.c_str()) || errno == EPROTOTYPE) {
    return absl::AlreadyExistsError("it is in use; is another `fauxnic serve` running?");
  }
  if (errno == ECONNREFUSED && unlink(path.c_str()) == 0) return absl::OkStatus();
  return absl::UnavailableError(std::strerror(errno));
}

}  // namespace

absl::StatusOr<std::unique_ptr<SocketFile>> SocketFile::Claim(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return absl::InvalidArgumentError(error.message());
  const UniqueFd lock = LockBriefly(absolute.parent_path());
  FAUXNIC_RETURN_IF_ERROR(RemoveIfStale(absolute));
  UniqueFd listener = channel::Listen(absolute.c_str());
  if (!listener) {
    return absl::UnavailableError(errno == EADDRINUSE ? "it exists, and is no socket"
                                                      : std::strerror(errno));
  }
  return std::unique_ptr<SocketFile>(new SocketFile(absolute, std::move(listener)));
}

SocketFile::SocketFile(std::string path, UniqueFd listener)
    : path_(std::move(path)), listener_(std::move(listener)), inode_(InodeOfSocket(path_)) {}

// Somebody may have removed ours, and started another fabric there.
SocketFile::~SocketFile() {
  if (InodeOfSocket(path_) == inode_) unlink(path_.c_str());
}

}  // namespace fauxnic
