#include "tests/support/stepped_fabric.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <future>
#include <map>
#include <thread>

#include <absl/strings/str_cat.h>

#include "tests/support/model_rig.h"
#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/channel/socket.h"
#include "verbs_shim/driver/driver.h"
#include "verbs_shim/driver/oversight.h"

namespace fauxnic::test::stepped_fabric {
namespace {

constexpr Time kSoon = 1ms;

class Server {
 public:
  Server() {
    (void)std::signal(SIGPIPE, SIG_IGN);
    const std::string address = absl::StrCat(std::getenv(channel::kSocketVariable), "-stepped");
    setenv(channel::kSocketVariable, address.c_str(), 1);
    const std::array nics = {&rig_.fabric.nic(0), &rig_.fabric.nic(1)};
    driver_ = driver::Driver::Create(reactor_, channel::Listen(address.c_str()), nics, oversight_)
                  .value();
    driver_->PublishClockOrigin(MonotonicNanoseconds());
    rig_.fate_of = std::bind_front(&Server::FateOf, this);
    std::thread(&Server::Serve, this).detach();
  }

  // Runs `work` on the fabric's thread, once what is on its way has arrived.
  void Do(const std::function<void()>& work) {
    std::packaged_task<void()> task(work);
    const std::future<void> done = task.get_future();
    task_ = &task;
    eventfd_write(wake_.get(), 1);
    done.wait();
  }

  void Run(Time span) { events().RunUntil(events().now() + span); }

  std::map<cm::Kind, int> losses;
  std::string datagrams;

 private:
  EventQueue& events() { return rig_.fabric.simulation().events; }

  [[noreturn]] void Serve() {
    while (true) {
      // Taken before the poll, so that all that the test did before it has been seen.
      std::packaged_task<void()>* const task = task_.exchange(nullptr);
      const bool busy = task != nullptr || events().next_time() - events().now() < kSoon;
      if (busy || !driver_->Sleep()) reactor_.Poll();
      driver_->SeeDoorbells();
      driver_->RingSeenDoorbells(events().now());
      reactor_.Dispatch();
      Run(driver::Driver::kCommandLatency);
      if (task != nullptr) {
        Run(kSoon);
        std::packaged_task<void()>(std::move(*task))();
      }
      driver_->WakeParkedThreads();
    }
  }

  // A packet is asked about on every link, and counts on its first.
  PacketFate FateOf(const Packet& packet) {
    constexpr std::array kNames = {"REQ",  "MRA",  "REJ",      "REP",     "RTU",
                                   "DREQ", "DREP", "SIDR_REQ", "SIDR_REP"};
    uint32_t& next_psn = next_psns_[HostAt(packet.route.source).value()];
    if (packet.source_qp != 1 || packet.psn != next_psn) return {};
    ++next_psn;
    cm::Datagram datagram{};
    std::ranges::copy(packet.bytes(), datagram.begin());
    const cm::Kind kind = cm::Decode(datagram).value().kind;
    const bool lost = losses[kind]-- > 0;
    absl::StrAppend(&datagrams, datagrams.empty() ? "" : " ",
                    kNames[static_cast<int>(kind) - static_cast<int>(cm::Kind::kRequest)],
                    lost ? "(lost)" : "");
    return {.lost = lost};
  }

  ModelRig rig_;
  driver::Oversight oversight_;
  driver::Reactor reactor_;
  std::unique_ptr<driver::Driver> driver_;
  UniqueFd wake_{eventfd(0, EFD_CLOEXEC)};
  driver::Reactor::Watch watch_{reactor_, wake_.get(), EPOLLIN | EPOLLET, nullptr};
  std::atomic<std::packaged_task<void()>*> task_ = nullptr;
  std::array<uint32_t, 2> next_psns_{};
};

Server& TheServer() {
  static auto* const server = new Server;
  return *server;
}

}  // namespace

void Reset() {
  Skip(100s);
  TheServer().Do([] { TheServer().losses.clear(); });
  TakeDatagrams();
}

void Skip(Time span) {
  TheServer().Do([span] { TheServer().Run(span); });
}

void Lose(cm::Kind kind, int times) {
  TheServer().Do([=] { TheServer().losses[kind] = times; });
}

std::string TakeDatagrams() {
  std::string taken;
  TheServer().Do([&] { taken.swap(TheServer().datagrams); });
  return taken;
}

}  // namespace fauxnic::test::stepped_fabric
