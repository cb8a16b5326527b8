#include "verbs_shim/driver/driver.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include <absl/strings/str_cat.h>

#include "verbs_shim/driver/cm/service.h"
#include "verbs_shim/driver/device.h"
#include "verbs_shim/driver/errors.h"
#include "verbs_shim/driver/listeners.h"
#include "verbs_shim/driver/session.h"

namespace fauxnic::driver {

absl::StatusOr<std::unique_ptr<Driver>> Driver::Create(Reactor& reactor, UniqueFd listener,
                                                       std::span<Nic* const> nics,
                                                       Oversight& oversight) {
  // Every program maps this page, so it is sealed against all writers but ourselves.
  constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;
  UniqueFd file(memfd_create("fauxnic-fabric", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), sizeof(abi::FabricPage)) != 0) {
    return SystemError("create shared memory");
  }
  Mapping page = MapShared(file.get(), 0, sizeof(abi::FabricPage), PROT_READ | PROT_WRITE);
  if (!page || fcntl(file.get(), F_ADD_SEALS, kSeals) != 0)
    return SystemError("seal shared memory");
  return std::unique_ptr<Driver>(
      new Driver(reactor, std::move(listener), nics, oversight, std::move(file), std::move(page)));
}

Driver::Driver(Reactor& reactor, UniqueFd listener, std::span<Nic* const> nics,
               Oversight& oversight, UniqueFd page_file, Mapping page)
    : reactor_(reactor),
      oversight_(oversight),
      listener_(std::move(listener)),
      spare_descriptor_(dup(listener_.get())),
      listener_watch_(reactor, listener_.get(), EPOLLIN, [this](uint32_t /*events*/) { Accept(); }),
      page_file_(std::move(page_file)),
      page_(std::move(page)) {
  for (Nic* nic : nics) devices_.push_back(std::make_unique<Device>(*nic));
  cm_ = std::make_unique<CmService>(reactor, devices_);
  listeners_ = std::make_unique<Listeners>(*cm_);
  PublishWatchedVerbs();
}

Driver::~Driver() = default;

void Driver::Accept() {
  const auto accept = [this] {
    return UniqueFd(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  };
  UniqueFd socket = accept();
  if (!socket && (errno == EMFILE || errno == ENFILE)) {
    // Left in the queue, the program would wait for ever and the listener never go quiet.
    std::cerr << "fauxnic: the fabric is out of file descriptors; raise `ulimit -Hn`\n";
    spare_descriptor_.Reset();
    accept();
    spare_descriptor_.Reset(dup(listener_.get()));
  }
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (!socket || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  if (peer.uid != geteuid()) return;
  auto session = std::make_unique<Session>(*this, std::move(socket), peer);
  Session* const key = session.get();
  sessions_.emplace(key, std::move(session));
}

absl::StatusOr<Device*> Driver::DeviceOf(uint32_t host) {
  if (host < devices_.size()) return devices_[host].get();
  return absl::InvalidArgumentError(absl::StrCat(channel::kHostVariable, " is ", host,
                                                 ", but the last host is ", devices_.size() - 1,
                                                 "; try --hosts ", uint64_t{host} + 1));
}

absl::Status Driver::CheckRoomFor(pid_t pid) const {
  const std::vector<pid_t> present = processes();
  if (present.size() < kMaxProcesses || (pid != 0 && std::ranges::binary_search(present, pid))) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("a fabric serves at most ", kMaxProcesses, " processes at once"));
}

std::vector<pid_t> Driver::processes() const {
  std::vector<pid_t> pids(open_sessions_.size());
  std::ranges::transform(open_sessions_, pids.begin(), &Session::pid);
  std::ranges::sort(pids);
  pids.erase(std::unique(std::ranges::upper_bound(pids, 0), pids.end()), pids.end());
  return pids;
}

void Driver::PublishWatchedVerbs() { page().watched_verbs = oversight_.WatchedVerbs(); }

uint64_t Driver::LockedBytesOf(const Session& process) const {
  uint64_t bytes = 0;
  for (const Session* session : open_sessions_) {
    const bool same =
        session == &process || (process.pid() != 0 && session->pid() == process.pid());
    if (same) bytes += session->context().locked_bytes();
  }
  return bytes;
}

void Driver::End(Session& session) {
  if (std::erase(open_sessions_, &session) > 0) session.ReportLeaks();
  sessions_.erase(&session);
}

bool Driver::HasUnseenDoorbells() const {
  return std::ranges::any_of(open_sessions_,
                             [](Session* session) { return session->doorbells()->HasUnseen(); });
}

bool Driver::ExpectsAnswer(Time since) const {
  return std::ranges::any_of(open_sessions_,
                             [since](Session* session) { return session->MayAnswerAtOnce(since); });
}

std::optional<Time> Driver::SeeDoorbells() {
  std::optional<Time> latest;
  for (size_t i = open_sessions_.size(); i-- > 0;) {
    Session& session = *open_sessions_[i];
    latest = std::max(latest, session.doorbells()->See());
    if (session.doorbells()->corrupt()) {
      std::cerr << "fauxnic: process " << session.pid()
                << " overwrote its doorbells, and has lost its device\n";
      End(session);
    }
  }
  return latest;
}

void Driver::RingSeenDoorbells(Time now) {
  for (Session* session : open_sessions_) session->doorbells()->RingSeen(now);
}

void Driver::WakeParkedThreads() {
  for (Session* session : open_sessions_) session->doorbells()->WakeParkedThreads();
}

// Either a program that rings sees the odd epoch, or we see its doorbell.
bool Driver::Sleep() {
  ++page().sleep_epoch;
  const bool quiet = !HasUnseenDoorbells();
  if (quiet) reactor_.Wait();
  page().cpu.store(sched_getcpu(), std::memory_order_relaxed);
  ++page().sleep_epoch;
  return quiet;
}

Time Driver::Attend(Time now, absl::FunctionRef<void(pid_t, bool of_completion)> tell) {
  SeeDoorbells();
  Time next = kNever;
  for (Session* session : open_sessions_) next = std::min(next, session->Attend(now, tell));
  return next;
}

Time Driver::LandStores(pid_t pid) {
  Time landing{};
  for (Session* session : open_sessions_) {
    if (session->pid() == pid) landing = std::max(landing, session->LandStores());
  }
  return landing;
}

bool Driver::Serves(pid_t pid) const {
  return std::ranges::find(open_sessions_, pid, &Session::pid) != open_sessions_.end();
}

void Driver::PublishClockOrigin(int64_t monotonic_ns) {
  page().clock_origin_ns.store(monotonic_ns, std::memory_order_relaxed);
}

}  // namespace fauxnic::driver
