// The input is a script for two clients. Its first line is "DEVICE FLAGS", where 1 is for --check,
// 2 for the virtual clock and 4 for --explore. Each other line is
//   STEP HOST WHICH OFFSET:WIDTH=VALUE...
// The step makes a valid command or ring entry, and the patches overwrite its bytes.

#include <algorithm>
#include <filesystem>

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "tests/fuzz/client.h"
#include "tests/support/damage.h"

namespace fauxnic::fuzz {
namespace {

const Steps& AllSteps() {
  static const Steps all = [] {
    Steps steps;
    for (const auto add : {AddVerbsSteps, AddDialectSteps, AddControlSteps, AddRingSteps})
      add(steps);
    return steps;
  }();
  return all;
}

const Config* ConfigFor(const std::string& device) {
  static const auto configs = [] {
    std::map<std::string, Config> made;
    for (const char* profile : {"generic", "mlx5", "efa", "ub"}) {
      made[profile] =
          MakeConfig({{"nic.profile", profile, ""}, {"network.hosts", "2", ""}}).value();
    }
    return made;
  }();
  const auto found = configs.find(device);
  return found != configs.end() ? &found->second : nullptr;
}

struct ScriptLine {
  explicit ScriptLine(absl::string_view text) {
    const std::vector<std::string> words = absl::StrSplit(text, absl::ByAnyChar(" :="));
    std::vector<uint64_t> numbers(std::max<size_t>(words.size(), 3));
    for (size_t i = 1; i < words.size(); ++i) {
      if (!absl::SimpleAtoi(words[i], &numbers[i])) numbers[i] = 0;
    }
    name = words.front();
    first = numbers[1];
    twist.which = numbers[2];
    for (size_t i = 3; i + 2 < numbers.size(); i += 3)
      twist.patches.push_back({numbers[i], numbers[i + 1], numbers[i + 2]});
  }

  std::string name;
  uint64_t first = 0;
  Twist twist;
};

// Returns whether all of it worked.
bool Perform(std::span<const ScriptLine> lines, TurnTakingFabric& fabric, Interface interface) {
  std::array clients = {Client(fabric, 0, interface), Client(fabric, 1, interface)};
  clients[0].peer = &clients[1];
  clients[1].peer = clients.data();
  bool understood = true;
  for (const ScriptLine& line : lines) {
    const auto step = AllSteps().find(line.name);
    if (step == AllSteps().end()) {
      understood = false;
    } else if (!fabric.budget().spent()) {
      step->second(clients[line.first % 2], line.twist);
    }
  }
  fabric.Turn(200us);
  return understood && !fabric.budget().saw_failure() &&
         std::ranges::none_of(clients, [](const Client& client) {
           return client.context.was_refused || client.control.was_refused;
         });
}

ptrdiff_t OpenDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

Fate RunScript(const std::string& input) {
  std::vector<ScriptLine> lines;
  for (const absl::string_view text : absl::StrSplit(input, '\n', absl::SkipEmpty())) {
    if (text.front() != '#') lines.emplace_back(text);
  }
  const Config* const config = lines.empty() ? nullptr : ConfigFor(lines.front().name);
  if (config == nullptr) return Fate::kRefused;
  const auto has = [&](uint64_t flag) { return (lines.front().first & flag) != 0; };
  const channel::Scrutiny scrutiny = {
      .explains = 1,
      .checks = has(1) ? channel::FlawSet::All() : channel::FlawSet{},
      .varies = has(4) ? 1U : 0U};
  const ptrdiff_t descriptors = OpenDescriptors();
  bool worked = false;
  {
    TurnTakingFabric fabric(*config, scrutiny, has(2));
    worked = Perform(std::span(lines).subspan(1), fabric, config->nic.identity.interface);
    for (int turn = 0; turn < 3; ++turn) fabric.Turn(driver::Driver::kCommandLatency);
    Check(fabric.budget().spent() || fabric.driver().processes().empty(),
          "a context outlasts its connection");
    Check(!Line(fabric, 0).was_refused, "the fabric no longer serves others");
  }
  Check(OpenDescriptors() == descriptors, "a descriptor has leaked");
  return worked ? Fate::kTaken : Fate::kRefused;
}

std::string AnyPatch(RandomStream& random) {
  const uint64_t width = uint64_t{1} << random.Below(4);
  const uint64_t offset = random.Below(random.Chance(0.5) ? 32 : 320) / width * width;
  return absl::StrCat(" ", offset, ":", width, "=", test::TellingNumber(random));
}

void MutateScript(std::string& input, RandomStream& random) {
  if (random.Chance(0.4)) return test::DamageText(input, random);
  if (random.Chance(0.6)) {
    const size_t end = input.find('\n', random.Below(input.size() + 1));
    input.insert(std::min(end, input.size()), AnyPatch(random));
    return;
  }
  const auto step = std::next(AllSteps().begin(), random.Below(AllSteps().size()));
  test::InsertLine(input, absl::StrCat(step->first, " ", random.Below(2), " ", random.Below(5)),
                   random);
}

}  // namespace

const Target kCommands = {"commands", RunScript, MutateScript};

}  // namespace fauxnic::fuzz
