#include "sim/sweep/rank.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <initializer_list>

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <climits>

namespace fauxnic {
namespace {

std::optional<uint64_t> FirstNumberAmong(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* const text = secure_getenv(variable);
    if (uint64_t number = 0; text != nullptr && absl::SimpleAtoi(text, &number)) return number;
  }
  return std::nullopt;
}

std::vector<std::string> AllowedCores(size_t cores_of_machine) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  std::vector<std::string> cores;
  for (size_t core = 0; core < (known ? CPU_SETSIZE : cores_of_machine); ++core) {
    if (!known || CPU_ISSET(core, &allowed)) cores.push_back(absl::StrCat(host.data(), "/", core));
  }
  return cores;
}

}  // namespace

// Slurm's variable comes last, since an mpirun within a job passes it on to every rank. A batch
// script has it too, as 0, so a plain command there leads itself.
Rank Rank::OfThisProcess() {
  const size_t cores = std::max<int64_t>(sysconf(_SC_NPROCESSORS_ONLN), 1);
  const uint64_t neighbours = std::clamp<uint64_t>(
      FirstNumberAmong({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}).value_or(1), 1, cores);
  return {.number = FirstNumberAmong({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}),
          .cores = AllowedCores(cores),
          .share_of_cores = (cores + neighbours - 1) / neighbours};
}

}  // namespace fauxnic
