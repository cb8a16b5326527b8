#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>
#include <system_error>
#include <thread>

#include <fauxnic/testing_testbed.h>

#include "sim/testing/borrowed_fabric.h"
#include "sim/testing/device.h"
#include "sim/testing/installation.h"
#include "verbs_shim/channel/fault_cues.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic::testing {
namespace {

using Clock = std::chrono::steady_clock;

// Of a long test, the trace holds the latest operations.
constexpr const char* kLargestTrace = "16MiB";

constinit bool one_is_running = false;

// A file that is removed at the end, unless it is kept.
class TraceFile {
 public:
  TraceFile() = default;
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile() {
    if (!path_.empty() && getpid() == maker_) unlink(path_.c_str());
  }

  std::string Make(const std::string& stem) {
    constexpr const char* kEnding = ".jsonl";
    std::string path = std::filesystem::absolute(stem + "-XXXXXX" + kEnding);
    if (!UniqueFd(mkstemps(path.data(), static_cast<int>(std::strlen(kEnding))))) {
      throw std::system_error(errno, std::generic_category(), "fauxnic: cannot create " + path);
    }
    return path_ = path;
  }
  std::string Keep() { return std::exchange(path_, ""); }

 private:
  pid_t maker_ = getpid();
  std::string path_;
};

std::vector<std::string> ArgumentsFor(const FabricOptions& options) {
  if (!Testbed::on_model()) return {"--backend=hardware"};
  std::vector<std::string> words = {"--hosts=" + std::to_string(options.hosts)};
  if (options.virtual_time) words.emplace_back("--clock=virtual");
  words.insert(words.end(), options.arguments.begin(), options.arguments.end());
  return words;
}

}  // namespace

struct Testbed::Run {
  int host_count = 0;
  TraceFile trace;
  std::unique_ptr<BorrowedFabric> fabric;
  Clock::time_point start;
  std::map<int, Host> hosts;
};

Testbed::Testbed(void (*skip)(const std::string& what)) : skip_(skip) {}

Testbed::~Testbed() { Stop(false); }

bool Testbed::on_model() {
  static const std::string backend = Variable(kBackendVariable);
  if (backend.empty() || backend == "sim" || backend == "hardware") return backend != "hardware";
  throw std::invalid_argument(std::string("fauxnic: ") + kBackendVariable + " is \"" + backend +
                              "\", not sim or hardware");
}

void Testbed::Start(const FabricOptions& options, const std::string& stem) {
  if (one_is_running) throw std::logic_error("fauxnic: a process has one fabric at a time");
  if (!on_model() && !options.arguments.empty()) skip_(options.arguments.front());
  auto fresh = std::make_unique<Run>();
  fresh->host_count = options.hosts;
  std::vector<std::string> arguments = ArgumentsFor(options);
  if (options.trace) {
    arguments.insert(arguments.begin(),
                     {"--record", fresh->trace.Make(stem), "--keep", kLargestTrace});
  }
  setenv(channel::kHostVariable, "0", 1);
  fresh->fabric = std::make_unique<BorrowedFabric>(arguments);
  fresh->start = Clock::now();
  run_ = std::move(fresh);
  one_is_running = true;
}

Testbed::Ending Testbed::Stop(bool keep_trace) {
  if (!run_) return {};
  const std::unique_ptr<Run> ending = std::move(run_);
  one_is_running = false;
  ending->hosts.clear();
  const std::string failure = ending->fabric->Return();
  return {.trace = keep_trace || !failure.empty() ? ending->trace.Keep() : "", .failure = failure};
}

Testbed::Run& Testbed::run() const {
  if (!run_) throw std::logic_error("fauxnic: the test has no fabric");
  return *run_;
}

Host Testbed::host(int number) {
  if (number < 0 || number >= run().host_count) {
    throw std::out_of_range("fauxnic: there is no host " + std::to_string(number) +
                            ", since FabricOptions::hosts is " + std::to_string(run().host_count));
  }
  std::map<int, Host>& hosts = run().hosts;
  if (!hosts.contains(number)) hosts.emplace(number, Host(std::make_shared<Device>(number, skip_)));
  return hosts.at(number);
}

std::pair<Peer, Peer> Testbed::Connect(const PairOptions& options) {
  Peer client(host(options.client_host), options);
  Peer server(host(options.server_host), options);
  client.ConnectTo(server);
  server.ConnectTo(client);
  return {std::move(client), std::move(server)};
}

std::chrono::nanoseconds Testbed::now() const { return Clock::now() - run().start; }

void Testbed::AdvanceTime(std::chrono::nanoseconds span) { std::this_thread::sleep_for(span); }

void Testbed::AddFault(const std::string& fault) {
  if (!on_model()) skip_("a fault");
  std::string complaint;
  if (channel::AddFaults(Variable(channel::kSocketVariable).c_str(), {&fault, 1}, complaint) != 0) {
    throw std::invalid_argument("fauxnic: " + complaint);
  }
}

void Testbed::ClearFaults(const std::string& kind) {
  if (!on_model()) skip_("a fault");
  std::string complaint;
  if (channel::ClearFaultsOf(Variable(channel::kSocketVariable).c_str(), kind, complaint) != 0) {
    throw std::invalid_argument("fauxnic: " + complaint);
  }
}

// On the virtual clock, a thread that only yields waits for the model.
bool Testbed::RunUntil(const std::function<bool()>& holds, std::chrono::nanoseconds patience) {
  for (const Clock::time_point start = Clock::now();; std::this_thread::yield()) {
    const bool last_chance = Clock::now() - start >= patience;
    if (holds()) return true;
    if (last_chance) return false;
  }
}

}  // namespace fauxnic::testing
