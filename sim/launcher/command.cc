#include "sim/launcher/command.h"

#include <elf.h>
#include <fcntl.h>
#include <paths.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <sstream>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"
#include "verbs_shim/channel/clock_page.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/recorder/entries.h"

namespace fauxnic {
namespace {

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The first file of this name on the PATH that allows `mode`, or nothing.
std::string Resolve(const std::string& program, int mode) {
  if (program.find('/') != std::string::npos) return program;
  const std::string folders = Variable("PATH");
  for (const absl::string_view folder : absl::StrSplit(folders, ':')) {
    std::string path = absl::StrCat(folder.empty() ? "." : folder, "/", program);
    std::error_code error;
    if (access(path.c_str(), mode) == 0 && std::filesystem::is_regular_file(path, error))
      return path;
  }
  return "";
}

bool RaisesPrivileges(const std::string& path) {
  struct stat file{};
  struct statvfs mount{};
  if (stat(path.c_str(), &file) != 0 || statvfs(path.c_str(), &mount) != 0 ||
      (mount.f_flag & ST_NOSUID) != 0) {
    return false;
  }
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) ||
         ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

template <typename T>
std::optional<T> ReadAt(const UniqueFd& file, uint64_t offset) {
  T value{};
  if (pread(file.get(), &value, sizeof(value), static_cast<off_t>(offset)) <= 0)
    return std::nullopt;
  return value;
}

bool HasLoader(const UniqueFd& file, const Elf64_Ehdr& header) {
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = ReadAt<Elf64_Phdr>(file, header.e_phoff + (i * header.e_phentsize));
    if (segment && segment->p_type == PT_INTERP) return true;
  }
  return false;
}

// The path itself, unless it is a script.
std::string InterpreterOf(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto start = ReadAt<std::array<char, 256>>(file, 0);
  if (!start || (*start)[0] != '#' || (*start)[1] != '!') return path;
  std::string interpreter;
  std::istringstream(std::string(start->begin() + 2, start->end())) >> interpreter;
  return interpreter;
}

// Null if there is none.
const char* ObstacleIn(const std::string& path) {
  if (RaisesPrivileges(path)) {
    return "is setuid, setgid or has capabilities, so the loader ignores LD_PRELOAD";
  }
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto header = ReadAt<Elf64_Ehdr>(file, 0);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return nullptr;
  if (header->e_ident[EI_CLASS] != ELFCLASS64)
    return "is a 32-bit program, and fauxnic's library is not";
  return HasLoader(file, *header) ? nullptr
                                  : "is statically linked, so it can't load fauxnic's library";
}

void SetList(const char* name, const std::string& first, const std::string& second) {
  const char* const separator = first.empty() || second.empty() ? "" : ":";
  setenv(name, (first + separator + second).c_str(), 1);
}

// So that the command can call `fauxnic rsh` and `fauxnic wait`. The folder may hold other
// programs, so it goes first only to get ahead of another fauxnic.
void MakeFindable(const std::string& folder) {
  if (std::getenv("PATH") == nullptr) setenv("PATH", _PATH_DEFPATH, 1);
  const std::string found = Resolve("fauxnic", X_OK);
  std::error_code error;
  if (found.empty()) {
    SetList("PATH", Variable("PATH"), folder);
  } else if (found[0] != '/' || !std::filesystem::equivalent(found, "/proc/self/exe", error)) {
    SetList("PATH", folder, Variable("PATH"));
  }
}

// Undoes an outer run, whose shim may be of another installation.
void LeaveFabric() {
  if (std::getenv(channel::kSocketVariable) == nullptr) return;
  unsetenv(channel::kSocketVariable);
  std::vector<std::string> libraries =
      absl::StrSplit(Variable("LD_PRELOAD"), absl::ByAnyChar(": "), absl::SkipEmpty());
  const std::string shim = std::filesystem::path(FAUXNIC_PRELOAD_FROM_BIN).filename();
  const std::string urma = std::filesystem::path(FAUXNIC_URMA_FROM_BIN).lexically_relative("..");
  std::erase_if(libraries, [&](const std::string& library) {
    return library.ends_with(shim) || library.ends_with(urma);
  });
  unsetenv("LD_PRELOAD");
  if (!libraries.empty()) setenv("LD_PRELOAD", absl::StrJoin(libraries, ":").c_str(), 1);
}

void Preload(const std::string& library, const char* variable, const std::string& address) {
  setenv(variable, address.c_str(), 1);
  // After the user's own, which may be a sanitizer's runtime and need to come first.
  SetList("LD_PRELOAD", Variable("LD_PRELOAD"), library);
  // The shim asks for this too, but a program's own __asan_default_options would hide its.
  SetList("ASAN_OPTIONS", "verify_asan_link_order=0", Variable("ASAN_OPTIONS"));
}

}  // namespace

NamedInput ProgramOf(const std::vector<std::string>& command) {
  return {.name = "the command", .path = Resolve(command.front(), X_OK)};
}

absl::StatusOr<Installation> Installation::Find() {
  std::error_code error;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  Installation found{};
  found.programs = folder;
  found.keeps_names_valid.Reset(open(folder.c_str(), O_PATH | O_CLOEXEC));
  // The lists have no way to quote these.
  const bool awkward = found.programs.find_first_of(" :$") != std::string::npos;
  if (awkward)
    found.programs = absl::StrCat("/proc/", getpid(), "/fd/", found.keeps_names_valid.get());
  for (const auto& [library, relative] : {std::pair(&found.shim, FAUXNIC_PRELOAD_FROM_BIN),
                                          std::pair(&found.recorder, FAUXNIC_RECORDER_FROM_BIN),
                                          std::pair(&found.clock, FAUXNIC_CLOCK_FROM_BIN),
                                          std::pair(&found.checker, FAUXNIC_CHECKER_FROM_BIN),
                                          std::pair(&found.urma, FAUXNIC_URMA_FROM_BIN)}) {
    const std::string path = (folder / relative).lexically_normal();
    if (access(path.c_str(), R_OK) != 0) {
      return absl::NotFoundError(absl::StrCat("cannot read ", path, ": ", std::strerror(errno),
                                              "; keep bin/ and lib/ of an installation together"));
    }
    *library = awkward ? absl::StrCat(found.programs, "/", relative) : path;
  }
  return found;
}

void WarnIfBeyondPreloading(const std::string& program, const Connections& connections) {
  if (connections.fabric.empty() && connections.collector.empty()) return;
  const std::string path = InterpreterOf(Resolve(program, X_OK));
  if (const char* const obstacle = ObstacleIn(path)) {
    Say(absl::StrCat(
        path, connections.fabric.empty() ? " will not be recorded" : " will see no RDMA device",
        ": it ", obstacle));
  }
}

void ExecCommand(const std::vector<std::string>& command, const Installation& installation,
                 const Connections& connections) {
  MakeFindable(installation.programs);
  LeaveFabric();
  // The recorder comes first, so that it wraps the provider that the shim installs.
  if (!connections.collector.empty()) {
    Preload(installation.recorder, recorder::kSocketVariable, connections.collector);
    unsetenv(recorder::kPayloadsVariable);
    if (connections.payloads) setenv(recorder::kPayloadsVariable, "1", 1);
  }
  if (!connections.clock.empty()) {
    Preload(installation.clock, channel::kClockVariable, connections.clock);
  }
  if (!connections.fabric.empty()) {
    Preload(installation.shim, channel::kSocketVariable, connections.fabric);
  }
  // A library that is loaded already is taken for any of its name, whatever a program's RPATH says.
  if (connections.speaks_urma) SetList("LD_PRELOAD", Variable("LD_PRELOAD"), installation.urma);
  if (connections.checked) SetList("LD_PRELOAD", Variable("LD_PRELOAD"), installation.checker);

  const std::vector<char*> argv = ArgvOf(command);
  execvp(argv[0], argv.data());
  int error = errno;
  // execvp blames a missing program on any folder of the PATH that it may not search.
  if (error == EACCES && Resolve(command.front(), F_OK).empty()) error = ENOENT;
  const bool assignment = command.front().find('=') != std::string::npos;
  Say(absl::StrCat("cannot run \"", command.front(), "\": ", std::strerror(error),
                   assignment ? "; to set a variable, put `env` before it" : ""));
  _exit(error == ENOENT ? exit_status::kNotFound : exit_status::kCannotRun);
}

}  // namespace fauxnic
