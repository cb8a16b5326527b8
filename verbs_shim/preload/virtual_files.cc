#include "verbs_shim/preload/virtual_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <string_view>
#include <vector>

#include "verbs_shim/channel/client.h"
#include "verbs_shim/channel/device_paths.h"
#include "verbs_shim/channel/netdev.h"
#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/preload/cm_file.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/host_identity.h"

namespace fauxnic::shim {
namespace {

using channel::NodeKind;

using channel::kDeviceFolder;
using channel::kMemfdPrefix;

constexpr unsigned kMiscMajor = 10;
constexpr unsigned kCmMinor = 58;

// The memfd's own mode says what it stands for. Hardly any other regular file is sticky.
constexpr mode_t PermissionsOf(NodeKind kind) {
  if (kind == NodeKind::kDevice || kind == NodeKind::kCmDevice) return 0666;
  return kind == NodeKind::kDirectory ? 0555 : 0444;
}

std::optional<NodeKind> KindOfMode(mode_t mode) {
  for (const NodeKind kind : {NodeKind::kFile, NodeKind::kDirectory, NodeKind::kDevice}) {
    if (mode == (S_IFREG | S_ISVTX | PermissionsOf(kind))) return kind;
  }
  return std::nullopt;
}

int Failure(int error) {
  errno = error;
  return -1;
}

std::string Normalise(std::string_view path) {
  std::string normal;
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(part.size() + 1, path.size()));
    if (part == "..") {
      if (!normal.empty()) normal.resize(normal.rfind('/'));
    } else if (!part.empty() && part != ".") {
      normal.append("/").append(part);
    }
  }
  return normal;
}

std::optional<std::string> PathOfDescriptor(int fd) {
  std::array<char, 40> link{};
  std::array<char, 256> target{};
  // Not /proc/self, which has no descriptors once the main thread has exited.
  (void)std::snprintf(link.data(), link.size(), "/proc/thread-self/fd/%d", fd);
  const ssize_t length = FAUXNIC_NEXT(readlink)(link.data(), target.data(), target.size());
  const std::string_view name(target.data(), std::max<ssize_t>(length, 0));
  const size_t prefix = name.find(kMemfdPrefix);
  if (!name.starts_with("/memfd:") || prefix == std::string_view::npos) return std::nullopt;
  const size_t start = prefix + kMemfdPrefix.size();
  return std::string(name.substr(start, name.rfind(" (deleted)") - start));
}

// Returns an errno value. Without a fabric the files are gone, as after a device's removal.
int Look(const std::string& path, channel::ReadNode::Reply& node) {
  if (const std::optional<std::string> text = IdentityFile(path)) {
    node = {.kind = NodeKind::kFile, .content = {}};
    text->copy(node.content.data(), node.content.size() - 1);
    return 0;
  }
  channel::ReadNode command{};
  if (path.size() >= command.path.size()) return ENOENT;
  path.copy(command.path.data(), path.size());
  channel::Client client;
  int error = ConnectToFabric(client);
  if (error == 0) error = client.Call(command, node);
  return error == 0 || error == EMFILE ? error : ENOENT;
}

void Describe(const std::string& path, NodeKind kind, struct stat& status) {
  constexpr blksize_t kPageSize = 4096;
  status = {};
  status.st_ino = std::hash<std::string>()(path);
  status.st_nlink = 1;
  // By this libibverbs tells a new device from one of the same name that it remembers.
  status.st_mtim.tv_nsec = static_cast<long>(HashOfFabric() % 1'000'000'000);
  status.st_blksize = kPageSize;
  status.st_mode = PermissionsOf(kind);
  switch (kind) {
    case NodeKind::kFile:
      status.st_mode |= S_IFREG;
      status.st_size = kPageSize;  // As sysfs says of all its files.
      break;
    case NodeKind::kDirectory: status.st_mode |= S_IFDIR; break;
    case NodeKind::kDevice:
      status.st_mode |= S_IFCHR;
      status.st_rdev = makedev(channel::kDeviceMajor, channel::kDeviceMinor);
      break;
    case NodeKind::kCmDevice:
      status.st_mode |= S_IFCHR;
      status.st_rdev = makedev(kMiscMajor, kCmMinor);
      break;
  }
}

// An entry must stay valid while other directories are read, so each name gets one for good.
dirent* EntryFor(std::string_view name, unsigned char type) {
  struct Interned {
    dirent entry;
    Interned* next;
  };
  static constinit std::atomic<Interned*> all = nullptr;
  for (Interned* known = all; known != nullptr; known = known->next) {
    if (known->entry.d_name == name && known->entry.d_type == type) return &known->entry;
  }
  auto* const fresh = new Interned{.entry = {}, .next = all};
  fresh->entry.d_ino = std::hash<std::string_view>()(name);
  fresh->entry.d_reclen = sizeof(dirent);
  fresh->entry.d_type = type;
  name.copy(fresh->entry.d_name, sizeof(fresh->entry.d_name) - 1);
  while (!all.compare_exchange_weak(fresh->next, fresh)) {
  }
  return &fresh->entry;
}

}  // namespace

std::optional<std::string> VirtualPath(const char* path) {
  if (path == nullptr || path[0] != '/') return std::nullopt;
  const auto mentions = [path](const char* part) { return std::strstr(path, part) != nullptr; };
  if (!mentions("/infiniband") && !mentions(channel::netdev::kName) && !mentions("/sys/kernel/") &&
      !mentions("/board_asset_tag") && !mentions(channel::kPciFolder)) {
    return std::nullopt;
  }
  std::string normal = Normalise(path);
  if (const std::string_view pci = channel::kPciFolder; normal.starts_with(pci)) {
    normal.replace(0, pci.size(), kDeviceFolder);
  }
  if (normal == "/sys/class/dmi/id/board_asset_tag") normal = channel::kAssetTagFile;
  const bool ours = normal.starts_with("/sys/class/infiniband") ||
                    normal == channel::kAssetTagFile || normal.starts_with("/dev/infiniband") ||
                    (normal + '/').starts_with(channel::netdev::kFolder) || IdentityFile(normal);
  if (!ours || !HasFabric()) return std::nullopt;
  return normal;
}

std::optional<std::string> VirtualPathAt(int directory, const char* path) {
  if (path == nullptr || path[0] == '/' || VirtualKindOf(directory) != NodeKind::kDirectory) {
    return std::nullopt;
  }
  const std::optional<std::string> base = PathOfDescriptor(directory);
  if (!base) return std::nullopt;
  return Normalise(*base + "/" + path);
}

std::optional<NodeKind> VirtualKindOf(int fd) {
  const int error = errno;
  struct stat status{};
  const bool marked =
      fd >= 0 && FAUXNIC_NEXT(fstat)(fd, &status) == 0 && KindOfMode(status.st_mode);
  const bool ours = marked && PathOfDescriptor(fd);
  errno = error;
  return ours ? KindOfMode(status.st_mode) : std::nullopt;
}

int OpenVirtual(const std::string& path, int flags) {
  constexpr int kSeals = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;
  channel::ReadNode::Reply node{};
  if (const int error = Look(path, node)) return Failure(error);
  if ((flags & O_DIRECTORY) != 0 && node.kind != NodeKind::kDirectory) return Failure(ENOTDIR);
  if (node.kind == NodeKind::kCmDevice) return OpenCmFile(flags);
  if ((flags & O_ACCMODE) != O_RDONLY && node.kind != NodeKind::kDevice) return Failure(EACCES);

  const std::string name = std::string(kMemfdPrefix) + path;
  UniqueFd file(
      memfd_create(name.c_str(), MFD_ALLOW_SEALING | ((flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0)));
  if (!file || pwrite(file.get(), node.content.data(), std::strlen(node.content.data()), 0) < 0 ||
      fchmod(file.get(), S_ISVTX | PermissionsOf(node.kind)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, kSeals) != 0) {
    return -1;
  }
  return file.Release();
}

int StatVirtual(const std::string& path, struct stat& status) {
  channel::ReadNode::Reply node{};
  if (const int error = Look(path, node)) return Failure(error);
  Describe(path, node.kind, status);
  return 0;
}

int AccessVirtual(const std::string& path, int mode) {
  struct stat status{};
  if (StatVirtual(path, status) != 0) return -1;
  // R_OK, W_OK and X_OK are the permission bits for others.
  return (mode & ~status.st_mode & S_IRWXO) == 0 ? 0 : Failure(EACCES);
}

// Only a device with a driver has links.
std::optional<std::string> TargetOfVirtual(const std::string& path) {
  const std::string driver = std::string(kDeviceFolder) + "/driver";
  if ((path != kDeviceFolder && path != driver) || AccessVirtual(driver, F_OK) != 0) {
    return std::nullopt;
  }
  return path == driver ? channel::kDriverFolder : channel::kPciFolder;
}

// It can't be sealed against writing. But from the last offset that there is, a write fails too.
bool BecomeDeviceFile(int arena_fd, int device_fd) {
  return fchmod(arena_fd, S_ISVTX | PermissionsOf(NodeKind::kDevice)) == 0 &&
         lseek(arena_fd, std::numeric_limits<off_t>::max(), SEEK_SET) >= 0 &&
         dup3(arena_fd, device_fd, O_CLOEXEC) >= 0;
}

void DisguiseStatus(int fd, struct stat& status) {
  if (IsCmFile(status)) {
    // It keeps its inode, by which a fabric that itself runs under the shim knows it.
    const struct stat pipe = status;
    Describe(channel::kCmDeviceFile, NodeKind::kCmDevice, status);
    status.st_dev = pipe.st_dev;
    status.st_ino = pipe.st_ino;
    return;
  }
  const std::optional<NodeKind> kind = KindOfMode(status.st_mode);
  if (!kind) return;
  if (const std::optional<std::string> path = PathOfDescriptor(fd)) Describe(*path, *kind, status);
}

// libc makes a stream only of a real directory, so one takes the descriptor's place for a moment.
// Reading the stream then fails, which is readdir's cue.
DIR* StreamOfVirtual(int fd) {
  const UniqueFd listing(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  const UniqueFd real(FAUXNIC_NEXT(open)("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!listing || !real) return nullptr;
  dup3(real.get(), fd, O_CLOEXEC);
  DIR* const stream = FAUXNIC_NEXT(fdopendir)(fd);
  dup3(listing.get(), fd, O_CLOEXEC);
  return stream;
}

dirent* ReadVirtualEntry(int fd) {
  std::array<char, NAME_MAX + 2> buffer{};
  const off_t position = lseek(fd, 0, SEEK_CUR);
  if (pread(fd, buffer.data(), buffer.size() - 1, position) <= 0) return nullptr;
  std::string_view name = buffer.data();
  name = name.substr(0, name.find('\n'));
  lseek(fd, static_cast<off_t>(name.size() + 1), SEEK_CUR);
  if (!name.ends_with('/')) return EntryFor(name, DT_UNKNOWN);
  name.remove_suffix(1);
  return EntryFor(name, DT_DIR);
}

int ScanVirtual(const std::string& path, dirent**& entries, EntryFilter wanted, EntryOrder order) {
  const UniqueFd listing(OpenVirtual(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!listing) return -1;
  std::vector<const dirent*> found;
  while (const dirent* entry = ReadVirtualEntry(listing.get())) {
    if (wanted == nullptr || wanted(entry) != 0) found.push_back(entry);
  }
  if (order != nullptr) {
    std::ranges::sort(found,
                      [order](const dirent* a, const dirent* b) { return order(&a, &b) < 0; });
  }
  // The caller frees each entry, and the list.
  entries = static_cast<dirent**>(std::calloc(found.size() + 1, sizeof(dirent*)));
  for (size_t i = 0; i < found.size(); ++i) {
    entries[i] = new (std::malloc(sizeof(dirent))) dirent(*found[i]);
  }
  return static_cast<int>(found.size());
}

}  // namespace fauxnic::shim
