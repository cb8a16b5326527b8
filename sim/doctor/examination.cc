#include "sim/doctor/examination.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "sim/doctor/trial.h"
#include "sim/launcher/command.h"
#include "sim/launcher/hardware.h"
#include "sim/launcher/processes.h"

namespace fauxnic::doctor {
namespace {

// Something that is shown by a run of the probe.
struct Ability {
  const char* subject;
  const char* task;
  std::vector<std::string> options;
  const char* proof;
  const char* remedy;
};

// Each depends on those before it.
std::vector<Ability> Essentials() {
  return {{.subject = "preloading",
           .task = "files",
           .options = {},
           .proof = "a fabric starts, and a program sees its device's files",
           .remedy = "install fauxnic whole, on a file system without noexec; and let a sandbox "
                     "allow fork, Unix sockets and memfd_create"},
          {.subject = "libibverbs",
           .task = "open",
           .options = {},
           .proof = "its rxe provider opens the device",
           .remedy = "if libibverbs lists no device, install ibverbs-providers; "
                     "otherwise look at `ulimit -a` and the sandbox"},
          {.subject = "transfer",
           .task = "write",
           .options = {"--require-traffic"},
           .proof = "an RDMA write between two hosts arrives intact",
           .remedy = "see that `ulimit -Hn`, `ulimit -v` and `ulimit -f` aren't very low"}};
}

Ability VirtualClock() {
  return {.subject = "virtual clock",
          .task = "sleep",
          .options = {"--clock", "virtual"},
          .proof = "an hour passes at once, and a write arrives",
          .remedy =
              "--clock virtual, --explore and the harness's virtual time need a kernel with "
              "CONFIG_PROC_CHILDREN, and a /proc of their own pid namespace"};
}

Ability Counter() {
  return {.subject = "rdtsc",
          .task = "counter",
          .options = {"--clock", "virtual"},
          .proof = "it follows the virtual clock",
          .remedy = "allow prctl(PR_SET_TSC), or distrust perftest's figures on that clock"};
}

std::vector<Ability> Extras() {
  return {{.subject = "recording",
           .task = "write",
           .options = {"--record", "/dev/null"},
           .proof = "a write is recorded",
           .remedy = "--record and the harness's traces won't work until that is mended"},
          {.subject = "checking",
           .task = "write",
           .options = {"--check"},
           .proof = "a write passes --check",
           .remedy = "--check won't work until that is mended"},
          {.subject = "EFA",
           .task = "open",
           .options = {"--set", "nic.profile=efa"},
           .proof = "the efa provider opens the device",
           .remedy = "nic.profile=efa needs libefa, which is in ibverbs-providers"}};
}

// The loader reports a library that it can't preload, and goes on without it.
Observation Judge(const Ability& ability, const Trial& trial, Verdict if_lacking) {
  const bool whole = std::ranges::none_of(trial.said, [](const std::string& line) {
    return absl::StrContains(line, "cannot be preloaded");
  });
  if (trial.passed && whole) return {ability.subject, Verdict::kFine, {ability.proof}};
  return {ability.subject, if_lacking, trial.said, ability.remedy};
}

Observation Proc() {
  if (access("/proc/self/exe", F_OK) != 0) {
    const std::string fact = absl::StrCat("/proc/self/exe: ", std::strerror(errno));
    return {"/proc", Verdict::kFailed, {fact}, "mount /proc"};
  }
  const absl::Status ours = CheckProcIsOurs();
  if (ours.ok()) return {"/proc", Verdict::kFine, {"it shows this pid namespace"}};
  return {"/proc",
          Verdict::kLimited,
          {absl::StrCat(ours.message(), ", so --timeout can't end a command")},
          "mount it again, as `unshare --mount-proc` does"};
}

Observation Dma(const Trial& transfer) {
  const auto notice = std::ranges::find_if(transfer.said, [](const std::string& line) {
    return absl::StartsWith(line, "DMA takes a slower path");
  });
  if (notice == transfer.said.end()) {
    return {"DMA", Verdict::kFine, {"process_vm_readv and process_vm_writev are allowed"}};
  }
  return {"DMA",
          Verdict::kLimited,
          {*notice},
          "for full bandwidth, let seccomp allow those calls, and keep kernel.yama.ptrace_scope "
          "below 2"};
}

Observation OpenFiles() {
  constexpr rlim_t kForEachContext = 7;
  constexpr rlim_t kWanted = 2048;  // For 256 processes, with some to spare.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const std::string fact = absl::StrCat("the hard limit of ", limit.rlim_max, " allows at most ",
                                        limit.rlim_max / kForEachContext, " open contexts");
  if (limit.rlim_max >= kWanted) return {"open files", Verdict::kFine, {fact}};
  return {"open files",
          Verdict::kLimited,
          {fact},
          absl::StrCat("for 256 processes, raise `ulimit -Hn` to ", kWanted, " or more")};
}

Observation RealDevice() {
  const absl::StatusOr<std::string> device = Hardware::FindDevice();
  if (device.ok()) return {"real device", Verdict::kFine, {"this user may open " + *device}};
  return {"real device",
          Verdict::kAbsent,
          {absl::StrCat(device.status().message(), "; only --backend hardware needs one")}};
}

}  // namespace

bool Examine(const std::function<void(const Observation&)>& tell) {
  const auto holds = [&](const Observation& observation) {
    tell(observation);
    return observation.verdict == Verdict::kFine;
  };
  const Observation proc = Proc();
  tell(proc);
  if (proc.verdict == Verdict::kFailed) return false;
  const absl::StatusOr<Installation> installation = Installation::Find();
  if (!installation.ok()) {
    return holds({"installation",
                  Verdict::kFailed,
                  {std::string(installation.status().message())},
                  "install fauxnic again"});
  }
  const std::filesystem::path folder = std::filesystem::path(installation->shim).parent_path();
  tell({"installation",
        Verdict::kFine,
        {"its libraries are in " + std::filesystem::weakly_canonical(folder).string()}});

  Trial latest;
  const auto has = [&](const Ability& ability, Verdict if_lacking) {
    latest = Try(folder / FAUXNIC_PROBE_NAME, ability.task, ability.options);
    return holds(Judge(ability, latest, if_lacking));
  };
  for (const Ability& ability : Essentials()) {
    if (!has(ability, Verdict::kFailed)) return false;
  }
  tell(Dma(latest));
  if (has(VirtualClock(), Verdict::kLimited)) has(Counter(), Verdict::kLimited);
  for (const Ability& ability : Extras()) has(ability, Verdict::kLimited);
  tell(OpenFiles());
  tell(RealDevice());
  return true;
}

}  // namespace fauxnic::doctor
