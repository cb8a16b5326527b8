// Runs one target under libFuzzer, whose own flags and arguments may follow:
//   fuzzer --target=NAME [--seeds-to=FOLDER] [--cpu-seconds=N]
//
// Its limits are of processor time, so a busy machine neither shortens a run nor makes a hang.

#include <sys/time.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <iostream>
#include <span>

#include "tests/fuzz/files.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace fauxnic::fuzz {
namespace {

constexpr time_t kSecondsOfAHang = 30;
// Slower inputs would take most of a run, if they were kept to breed from.
constexpr double kSecondsOfASlowInput = 0.25;

const Target* target = nullptr;
double cpu_limit = 0;

double CpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::string OptionAmong(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return std::string(argument.substr(prefix.size()));
  }
  return "";
}

void Start(std::span<char*> arguments) {
  const std::string name = OptionAmong(arguments, "--target=");
  const auto* const found = std::ranges::find(kTargets, name, &Target::name);
  if (found == kTargets.end()) {
    std::cerr << "fuzzer: --target= must name one of:";
    for (const Target* known : kTargets) std::cerr << ' ' << known->name;
    std::cerr << '\n';
    std::exit(2);
  }
  target = *found;
  cpu_limit = std::strtod(OptionAmong(arguments, "--cpu-seconds=").c_str(), nullptr);
  if (const std::filesystem::path folder = OptionAmong(arguments, "--seeds-to="); !folder.empty()) {
    size_t count = 0;
    for (const std::string& seed : SeedsOf(*target)) {
      const std::filesystem::path file = folder / ("seed-" + std::to_string(count++));
      Put(file, seed);
      if (target->run(seed) != Fate::kTaken) std::cerr << "fuzzer: " << file << " is not taken\n";
    }
  }
  (void)std::signal(SIGPROF, [](int /*signal*/) { std::abort(); });
}

// Returns whether libFuzzer may keep the input.
bool Try(const std::string& input) {
  const itimerval hang = {.it_interval = {}, .it_value = {kSecondsOfAHang, 0}};
  setitimer(ITIMER_PROF, &hang, nullptr);
  const double start = CpuSeconds();
  const Fate fate = target->run(input);
  const double end = CpuSeconds();
  // It asks libFuzzer to finish.
  if (cpu_limit > 0 && end >= cpu_limit) (void)std::raise(SIGUSR1);
  return fate != Fate::kLeftAlone && end - start < kSecondsOfASlowInput;
}

size_t Mutate(std::span<uint8_t> room, size_t size, unsigned seed) {
  RandomStream random(seed, "mutation");
  if (random.Chance(0.3)) return LLVMFuzzerMutate(room.data(), size, room.size());
  std::string input(room.begin(), room.begin() + size);
  target->mutate(input, random);
  input.resize(std::min(input.size(), room.size()));
  std::ranges::copy(input, room.begin());
  return input.size();
}

}  // namespace
}  // namespace fauxnic::fuzz

extern "C" int LLVMFuzzerInitialize(const int* argc, char** const* argv) {
  fauxnic::fuzz::Start({*argv, static_cast<size_t>(*argc)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fauxnic::fuzz::Try({data, data + size}) ? 0 : -1;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  return fauxnic::fuzz::Mutate({data, most}, size, seed);
}
