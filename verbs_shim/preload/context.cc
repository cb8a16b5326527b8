#include "verbs_shim/preload/context.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "core/random.h"
#include "nic_model/abi/temper.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {

// The process's contexts. It is never destroyed, since other threads may outlive `exit`.
class ContextRegistry {
 public:
  static ContextRegistry& Get() {
    static auto* const registry = new ContextRegistry;
    return *registry;
  }

  std::mutex mutex;
  std::unordered_map<int, std::shared_ptr<Context>> contexts;

 private:
  ContextRegistry() {
    pthread_atfork([] { Get().mutex.lock(); }, [] { Get().mutex.unlock(); },
                   [] {
                     for (const auto& [fd, context] : Get().contexts) context->DisownInChild();
                     Get().mutex.unlock();
                   });
  }
};

namespace {

ino_t InodeOf(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

// Not /proc/self, which has no memory once the main thread has exited. The file is root's while
// the process isn't dumpable, so that is lifted for the one call.
UniqueFd OpenOwnMemory() {
  const auto open_it = [] { return UniqueFd(open("/proc/thread-self/mem", O_RDWR | O_CLOEXEC)); };
  const std::lock_guard no_fork(ContextRegistry::Get().mutex);
  UniqueFd memory = open_it();
  if (memory || errno != EACCES || prctl(PR_GET_DUMPABLE) == 1) return memory;
  prctl(PR_SET_DUMPABLE, 1);
  memory = open_it();
  prctl(PR_SET_DUMPABLE, 0);
  return memory;
}

// Of the main thread if it still runs, since the text can be read only while its thread exists.
UniqueFd OpenOwnMaps() {
  UniqueFd maps(open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
  if (char first = 0; pread(maps.get(), &first, 1, 0) == 1) return maps;
  return UniqueFd(open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC));
}

}  // namespace

int Context::Open(int device_fd) {
  auto context = std::make_shared<Context>();
  if (const int error = context->Connect(CurrentHost())) return error;
  if (const int error = context->Admit(abi::Verb::kOpenDevice)) {
    context->Explain(abi::Verb::kOpenDevice, error);
    return error;
  }
  if (const channel::FlawSet checks = context->scrutiny().checks; !checks.empty()) {
    if (fauxnic_open_checker == nullptr) {
      ExplainMissingDevice("it lacks the checker's library; keep LD_PRELOAD as it was");
      return EPROTO;
    }
    context->checker_ = fauxnic_open_checker(FabricAddress(), context->host(), checks.bits);
  }
  ContextRegistry& registry = ContextRegistry::Get();
  const std::lock_guard lock(registry.mutex);
  registry.contexts[device_fd] = std::move(context);
  return 0;
}

Context* Context::Find(int device_fd) {
  ContextRegistry& registry = ContextRegistry::Get();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.contexts.find(device_fd);
  return found == registry.contexts.end() ? nullptr : found->second.get();
}

void Context::Close(int device_fd) {
  ContextRegistry& registry = ContextRegistry::Get();
  std::unique_lock lock(registry.mutex);
  const auto node = registry.contexts.extract(device_fd);
  lock.unlock();
  if (node && node.mapped()->checker_ != nullptr) node.mapped()->checker_->Close();
  // Once this returns the program may free its buffers, so the DMA must have stopped.
  if (!node || node.mapped()->error() != 0) return;
  TakeTurn(&channel::HostCosts::command_ps);
  node.mapped()->client_.Finish();
}

Context* Context::OwningEventSocket(int fd) {
  const ino_t inode = InodeOf(fd);
  ContextRegistry& registry = ContextRegistry::Get();
  const std::lock_guard lock(registry.mutex);
  for (const auto& [device_fd, context] : registry.contexts) {
    const auto found = context->event_sockets_.find(fd);
    if (found != context->event_sockets_.end() && found->second.inode == inode)
      return context.get();
  }
  return nullptr;
}

int Context::OrStandIn(std::shared_ptr<Context>& usable) {
  usable = shared_from_this();
  if (!inherited()) return 0;
  std::unique_lock lock(ContextRegistry::Get().mutex);
  if (!stand_in_ || stand_in_->inherited()) {
    lock.unlock();
    auto own = std::make_shared<Context>();
    if (const int error = own->Connect(host_)) return error;
    lock.lock();
    if (!stand_in_ || stand_in_->inherited()) stand_in_ = std::move(own);
  }
  usable = stand_in_;
  return 0;
}

int Context::Connect(std::optional<HostId> host) {
  host_ = host;
  if (const int error = ConnectToFabric(client_, host)) return error;
  const auto fail = [](int error, const char* reason) {
    ExplainMissingDevice(reason);
    return error;
  };
  if (client_.has_virtual_clock() != (channel::VirtualClock::Get() != nullptr)) {
    return fail(EPROTO,
                "it isn't on its fabric's clock; keep LD_PRELOAD and FAUXNIC_CLOCK as they were");
  }
  TakeTurn(&channel::HostCosts::command_ps);
  channel::Descriptors fds;
  if (const int error = client_.Call(channel::OpenContext{}, port_, {.receive = &fds})) {
    return fail(error, client_.complaint());
  }
  if (!fds[channel::kAsyncEventSocket]) return fail(EMFILE, "it has too many open files");
  arena_ = ArenaMap(std::move(fds[channel::kArenaFile]));
  page_ = reinterpret_cast<abi::ContextPage*>(arena_.At(0));
  fabric_page_ =
      MapShared(fds[channel::kFabricPageFile].get(), 0, sizeof(abi::FabricPage), PROT_READ);
  if (page_ == nullptr || !fabric_page_) return fail(ENOMEM, "it can't map the fabric's memory");
  wake_ = std::move(fds[channel::kWakeEvent]);
  async_events_ = std::move(fds[channel::kAsyncEventSocket]);
  RememberEventSocket(async_events_.get(), channel::kNoHandle);

  const int error = EnableDma();
  return error == 0 ? 0 : fail(error, client_.complaint());
}

int Context::EnableDma() {
  // Under Yama only an ancestor may reach our memory, unless we name it.
  if (client_.fabric_pid() != 0) prctl(PR_SET_PTRACER, client_.fabric_pid());
  // These go along even if the fabric needs neither yet: we may stop being dumpable at any time.
  const UniqueFd memory = OpenOwnMemory();
  const UniqueFd maps = OpenOwnMaps();
  const std::array files = {memory.get(), maps.get()};
  channel::Nothing nothing;
  return Call(channel::EnableDma{reinterpret_cast<uint64_t>(&page_->canary)}, nothing,
              std::span(files).first(memory && maps ? files.size() : 0));
}

// The child's copies would keep the parent's objects alive, and let it post to them.
void Context::DisownInChild() {
  error_ = EACCES;
  checker_ = nullptr;
  client_.Close();
  wake_.Reset();
  arena_ = {};
  if (stand_in_) stand_in_->DisownInChild();
}

int Context::CheckFabric(int64_t now_ns) {
  constexpr int64_t kIntervalNs = 1'000'000;
  if (now_ns < next_check_ns_.load(std::memory_order_relaxed)) return error();
  next_check_ns_.store(now_ns + kIntervalNs, std::memory_order_relaxed);
  // The raw call, because libc's would make polling a queue a cancellation point.
  pollfd connection = {.fd = client_.fd(), .events = 0, .revents = 0};
  if (syscall(SYS_poll, &connection, 1, 0) > 0) NoteFabricGone();
  return error();
}

int Context::Consult(abi::Verb verb, uint32_t qp) {
  channel::Consult::Reply reply{};
  if (Call(channel::Consult{static_cast<uint32_t>(verb), qp}, reply) != 0) return 0;
  Because(reply.error != 0 ? kInjected : nullptr);
  return reply.error;
}

// A thread can lose its processor between any two calls. Each verb of each host has its own temper.
void Context::Dawdle(abi::Verb verb) const {
  constexpr int64_t kLongestStallPs = 400'000'000;
  channel::VirtualClock* const clock = channel::VirtualClock::Get();
  if (clock == nullptr) return;
  const uint64_t key = Mix(Mix(Mix(0, scrutiny().seed), host()), static_cast<uint64_t>(verb));
  const int64_t stall_ps = abi::Temper(key, kLongestStallPs).LagPs(Mix(key, clock->TimePs()));
  if (stall_ps > 0) clock->TakeTurn(stall_ps);
}

void Context::Explain(abi::Verb verb, int error) const {
  const char* const cause = TakeCause();
  if (const uint64_t ordinal = CountRefusal(scrutiny(), verb, error)) {
    shim::Explain(host(), verb, error, cause, ordinal);
  }
}

std::byte* Context::RingAt(uint64_t offset) {
  const std::lock_guard lock(command_mutex_);
  return arena_.At(offset);
}

int64_t Context::ModelTime() const {
  if (const channel::VirtualClock* const clock = channel::VirtualClock::Get())
    return clock->TimePs();
  return (MonotonicNanoseconds() - fabric().clock_origin_ns.load(std::memory_order_relaxed)) * 1000;
}

int Context::RingDoorbell(abi::DoorbellKind kind, uint32_t qp, uint64_t produced, int64_t work_ps) {
  constexpr uint64_t kCapacity = abi::ContextPage::kDoorbells;
  const std::lock_guard lock(doorbell_mutex_);
  const uint64_t position = page_->doorbells_rung.load(std::memory_order_relaxed);
  while (position - doorbells_taken_ >= kCapacity) {
    doorbells_taken_ = page_->doorbells_taken.load(std::memory_order_acquire);
    if (position - doorbells_taken_ < kCapacity) break;
    WakeFabric();
    Wait(*this, page_->doorbells_taken, doorbells_taken_);
    if (const int failure = error()) return failure;
  }
  page_->doorbells[position % kCapacity] = {
      .time_ps = ModelTime(),
      .produced = produced,
      .qp = qp,
      .thread = ThreadNumber(),
      .kind = kind,
      .work_ps = static_cast<uint32_t>(std::min<int64_t>(work_ps, UINT32_MAX))};
  page_->ringing_cpu.store(sched_getcpu(), std::memory_order_relaxed);
  page_->doorbells_rung.store(position + 1);
  WakeFabric();
  return 0;
}

// One system call for each time that the fabric falls asleep.
void Context::WakeFabric() {
  const uint64_t epoch = fabric().sleep_epoch.load();
  if (epoch % 2 == 0 || std::exchange(woken_epoch_, epoch) == epoch) return;
  const eventfd_t one = 1;
  syscall(SYS_write, wake_.get(), &one, sizeof(one));
}

int Context::CreateChannel(int& fd) {
  channel::Created created{};
  channel::Descriptors fds;
  int error = Admit(abi::Verb::kCreateCompChannel);
  if (error == 0) error = Call(channel::CreateChannel{}, created, {}, &fds);
  if (error == 0 && !fds[0]) error = EMFILE;
  if (error != 0) {
    Explain(abi::Verb::kCreateCompChannel, error);
    return error;
  }
  fd = fds[0].Release();
  RememberEventSocket(fd, created.handle);
  return 0;
}

void Context::RememberEventSocket(int fd, channel::Handle channel) {
  const EventSocket socket = {.inode = InodeOf(fd), .channel = channel};
  const std::lock_guard lock(ContextRegistry::Get().mutex);
  event_sockets_[fd] = socket;
}

channel::Handle Context::ChannelHandle(int fd) {
  const std::lock_guard lock(ContextRegistry::Get().mutex);
  return event_sockets_[fd].channel;
}

uint32_t Context::ThreadNumber() {
  static constinit std::atomic<uint32_t> threads = 0;
  static constinit thread_local uint32_t number = 0;
  if (number == 0) number = ++threads;
  return number;
}

}  // namespace fauxnic::shim
