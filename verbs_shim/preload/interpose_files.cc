// The libc calls through which a program can look for the device's files.

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/preload/virtual_files.h"

namespace fauxnic::shim {
namespace {

// Runs `emulate` on one of our paths, and `real` on any other.
template <typename Real, typename Emulate>
auto Route(const char* path, Real real, Emulate emulate) -> decltype(real()) {
  if (const auto ours = VirtualPath(path)) return emulate(*ours);
  return real();
}

template <typename Real, typename Emulate>
int RouteAt(int directory, const char* path, Real real, Emulate emulate) {
  const int result = Route(path, real, emulate);
  if (result >= 0 || errno != ENOTDIR) return result;
  const auto ours = VirtualPathAt(directory, path);
  return ours ? emulate(*ours) : result;
}

bool NamesDescriptor(const char* path, int flags) {
  return (flags & AT_EMPTY_PATH) != 0 && (path == nullptr || path[0] == '\0');
}

mode_t ModeArgument(int flags, va_list arguments) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  return creates ? va_arg(arguments, mode_t) : 0;
}

void Convert(const struct stat& from, struct statx& to) {
  to = {};
  to.stx_mask = STATX_BASIC_STATS;
  to.stx_mode = from.st_mode;
  to.stx_ino = from.st_ino;
  to.stx_nlink = from.st_nlink;
  to.stx_size = from.st_size;
  to.stx_blksize = from.st_blksize;
  to.stx_rdev_major = major(from.st_rdev);
  to.stx_rdev_minor = minor(from.st_rdev);
}

// For what a virtual file lacks: attributes, or a link's target.
template <int Error>
ssize_t FailIfItExists(const std::string& path) {
  if (AccessVirtual(path, F_OK) == 0) errno = Error;
  return -1;
}

}  // namespace
}  // namespace fauxnic::shim

// The names and signatures below are libc's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
using namespace fauxnic::shim;

extern "C" {

int open(const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = ModeArgument(flags, arguments);
  va_end(arguments);
  return Route(
      path, [&] { return FAUXNIC_NEXT(open)(path, flags, mode); },
      [&](const std::string& ours) { return OpenVirtual(ours, flags); });
}

int openat(int directory, const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = ModeArgument(flags, arguments);
  va_end(arguments);
  return RouteAt(
      directory, path, [&] { return FAUXNIC_NEXT(openat)(directory, path, flags, mode); },
      [&](const std::string& ours) { return OpenVirtual(ours, flags); });
}

int __open_2(const char* path, int flags) { return open(path, flags); }

int __openat_2(int directory, const char* path, int flags) {
  return openat(directory, path, flags);
}

FILE* fopen(const char* path, const char* mode) {
  return Route(
      path, [&] { return FAUXNIC_NEXT(fopen)(path, mode); },
      [&](const std::string& ours) {
        const bool reads_only = mode[0] == 'r' && std::strchr(mode, '+') == nullptr;
        const int fd = OpenVirtual(ours, (reads_only ? O_RDONLY : O_RDWR) | O_CLOEXEC);
        return fd < 0 ? nullptr : fdopen(fd, mode);
      });
}

int stat(const char* path, struct stat* status) noexcept {
  return Route(
      path, [&] { return FAUXNIC_NEXT(stat)(path, status); },
      [&](const std::string& ours) { return StatVirtual(ours, *status); });
}

int lstat(const char* path, struct stat* status) noexcept {
  return Route(
      path, [&] { return FAUXNIC_NEXT(lstat)(path, status); },
      [&](const std::string& ours) { return StatVirtual(ours, *status); });
}

int fstat(int fd, struct stat* status) noexcept {
  const int result = FAUXNIC_NEXT(fstat)(fd, status);
  if (result == 0) DisguiseStatus(fd, *status);
  return result;
}

int fstatat(int directory, const char* path, struct stat* status, int flags) noexcept {
  const int result = RouteAt(
      directory, path, [&] { return FAUXNIC_NEXT(fstatat)(directory, path, status, flags); },
      [&](const std::string& ours) { return StatVirtual(ours, *status); });
  if (result == 0 && NamesDescriptor(path, flags)) DisguiseStatus(directory, *status);
  return result;
}

int statx(int directory, const char* path, int flags, unsigned mask,
          struct statx* status) noexcept {
  struct stat plain{};
  const auto convert = [&](int result) {
    if (result == 0) Convert(plain, *status);
    return result;
  };
  if (NamesDescriptor(path, flags) && VirtualKindOf(directory)) {
    return convert(fstat(directory, &plain));
  }
  return RouteAt(
      directory, path, [&] { return FAUXNIC_NEXT(statx)(directory, path, flags, mask, status); },
      [&](const std::string& ours) { return convert(StatVirtual(ours, plain)); });
}

// What programs built before glibc 2.33 call.
int __xstat(int /*version*/, const char* path, struct stat* status) { return stat(path, status); }
int __lxstat(int /*version*/, const char* path, struct stat* status) { return lstat(path, status); }
int __fxstat(int /*version*/, int fd, struct stat* status) { return fstat(fd, status); }
int __fxstatat(int /*version*/, int directory, const char* path, struct stat* status, int flags) {
  return fstatat(directory, path, status, flags);
}

int access(const char* path, int mode) noexcept {
  return Route(
      path, [&] { return FAUXNIC_NEXT(access)(path, mode); },
      [&](const std::string& ours) { return AccessVirtual(ours, mode); });
}

int euidaccess(const char* path, int mode) noexcept {
  return Route(
      path, [&] { return FAUXNIC_NEXT(euidaccess)(path, mode); },
      [&](const std::string& ours) { return AccessVirtual(ours, mode); });
}

int faccessat(int directory, const char* path, int mode, int flags) noexcept {
  return RouteAt(
      directory, path, [&] { return FAUXNIC_NEXT(faccessat)(directory, path, mode, flags); },
      [&](const std::string& ours) { return AccessVirtual(ours, mode); });
}

ssize_t getxattr(const char* path, const char* name, void* value, size_t size) noexcept {
  return Route(
      path, [&] { return FAUXNIC_NEXT(getxattr)(path, name, value, size); },
      FailIfItExists<ENODATA>);
}

ssize_t lgetxattr(const char* path, const char* name, void* value, size_t size) noexcept {
  return Route(
      path, [&] { return FAUXNIC_NEXT(lgetxattr)(path, name, value, size); },
      FailIfItExists<ENODATA>);
}

ssize_t readlink(const char* path, char* target, size_t size) noexcept {
  return Route(
      path, [&] { return FAUXNIC_NEXT(readlink)(path, target, size); },
      [&](const std::string& ours) {
        const std::optional<std::string> link = TargetOfVirtual(ours);
        return link && *link != path ? static_cast<ssize_t>(link->copy(target, size))
                                     : FailIfItExists<EINVAL>(ours);
      });
}

char* realpath(const char* path, char* resolved) noexcept {
  // Before glibc 2.36, dlsym finds an ancient realpath that refuses to allocate.
  return Route(
      path,
      [&] {
        return resolved == nullptr ? canonicalize_file_name(path)
                                   : FAUXNIC_NEXT(realpath)(path, resolved);
      },
      [&](const std::string& ours) -> char* {
        if (AccessVirtual(ours, F_OK) != 0) return nullptr;
        const std::string real = TargetOfVirtual(ours).value_or(ours);
        if (resolved == nullptr) return strdup(real.c_str());
        return static_cast<char*>(std::memcpy(resolved, real.c_str(), real.size() + 1));
      });
}

char* __realpath_chk(const char* path, char* resolved, size_t size) {
  return Route(
      path, [&] { return FAUXNIC_NEXT(__realpath_chk)(path, resolved, size); },
      [&](const std::string& /*ours*/) { return realpath(path, resolved); });
}

DIR* opendir(const char* path) {
  return Route(
      path, [&] { return FAUXNIC_NEXT(opendir)(path); },
      [&](const std::string& ours) {
        fauxnic::UniqueFd listing(OpenVirtual(ours, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        DIR* const stream = listing ? StreamOfVirtual(listing.get()) : nullptr;
        if (stream != nullptr) listing.Release();
        return stream;
      });
}

DIR* fdopendir(int fd) {
  DIR* const stream = FAUXNIC_NEXT(fdopendir)(fd);
  if (stream != nullptr || VirtualKindOf(fd) != fauxnic::channel::NodeKind::kDirectory)
    return stream;
  return StreamOfVirtual(fd);
}

dirent* readdir(DIR* stream) {
  const int error_before = errno;
  dirent* const entry = FAUXNIC_NEXT(readdir)(stream);
  if (entry != nullptr || errno != ENOTDIR || !VirtualKindOf(dirfd(stream))) return entry;
  errno = error_before;
  return ReadVirtualEntry(dirfd(stream));
}

int scandir(const char* path, dirent*** entries, EntryFilter wanted, EntryOrder order) {
  return Route(
      path, [&] { return FAUXNIC_NEXT(scandir)(path, entries, wanted, order); },
      [&](const std::string& ours) { return ScanVirtual(ours, *entries, wanted, order); });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)

FAUXNIC_ALIAS(open64, open);
FAUXNIC_ALIAS(openat64, openat);
FAUXNIC_ALIAS(__open64_2, __open_2);
FAUXNIC_ALIAS(__openat64_2, __openat_2);
FAUXNIC_ALIAS(fopen64, fopen);
FAUXNIC_ALIAS(stat64, stat);
FAUXNIC_ALIAS(lstat64, lstat);
FAUXNIC_ALIAS(fstat64, fstat);
FAUXNIC_ALIAS(fstatat64, fstatat);
FAUXNIC_ALIAS(__xstat64, __xstat);
FAUXNIC_ALIAS(__lxstat64, __lxstat);
FAUXNIC_ALIAS(__fxstat64, __fxstat);
FAUXNIC_ALIAS(__fxstatat64, __fxstatat);
FAUXNIC_ALIAS(readdir64, readdir);
FAUXNIC_ALIAS(scandir64, scandir);
FAUXNIC_ALIAS(eaccess, euidaccess);
