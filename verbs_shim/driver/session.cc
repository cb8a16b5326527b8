#include "verbs_shim/driver/session.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include <absl/strings/str_cat.h>

#include "verbs_shim/driver/cm/service.h"
#include "verbs_shim/driver/dialect.h"
#include "verbs_shim/driver/driver.h"
#include "verbs_shim/driver/errors.h"
#include "verbs_shim/driver/listeners.h"
#include "verbs_shim/driver/process_memory.h"
#include "verbs_shim/driver/sysfs.h"

namespace fauxnic::driver {
namespace {

absl::Status Crashed() {
  return absl::DataLossError("the device has crashed; close it and open it again");
}

}  // namespace

struct Session::OpenState {
  OpenState(Session& session, std::unique_ptr<Arena> shared_memory, UniqueFd wake_event,
            std::shared_ptr<EventSocket> async_events)
      : arena(std::move(shared_memory)),
        memory(session.pid()),
        context(*session.device_, session.driver_.reactor(), *arena, memory,
                std::move(async_events),
                {.checks_buffers = !session.driver_.oversight().scrutiny().checks.empty(),
                 .may_lock = [&session](uint64_t bytes) { return session.MayLock(bytes); }}),
        doorbells(arena->context_page(), context),
        wake(std::move(wake_event)),
        wake_watch(session.driver_.reactor(), wake.get(), EPOLLIN | EPOLLET, nullptr),
        process(static_cast<int>(syscall(SYS_pidfd_open, session.pid(), 0))),
        exit_watch(session.driver_.reactor(), process.get(), EPOLLIN,
                   [&session](uint32_t /*events*/) {
                     if (session.CaughtUpWithPosts()) session.driver_.End(session);
                   }),
        pause_ends(session.device_->nic.simulation().events, [&session] { session.EndPause(); }) {
    memory.AnnounceStoresIn(arena->context_page().storing_since_ns);
  }

  std::unique_ptr<Arena> arena;
  ProcessMemory memory;
  Context context;
  DoorbellReader doorbells;
  UniqueFd wake;
  Reactor::Watch wake_watch;

  // A child may keep the socket open after its parent has died. Old kernels go without this.
  UniqueFd process;
  Reactor::Watch exit_watch;

  Timer pause_ends;
  bool has_paused = false;  // For the command that is next.
};

Session::Session(Driver& driver, UniqueFd socket, const ucred& peer)
    : driver_(driver),
      socket_(std::move(socket)),
      peer_(peer),
      watch_(driver.reactor(), socket_.get(), EPOLLIN, [this](uint32_t /*events*/) {
        if (CaughtUpWithPosts() && !Serve()) driver_.End(*this);
      }) {}

Session::~Session() = default;

DoorbellReader* Session::doorbells() { return open_ ? &open_->doorbells : nullptr; }

const Context& Session::context() const { return open_->context; }

AddressSpace& Session::memory() { return open_->memory; }

HostId Session::host() const { return device_->nic.host(); }

// On hardware a command takes far longer than a small send, and programs rely on that: they post a
// last message and tear down at once. So a command, or the end, waits for what was posted before
// it. Its descriptor is still ready afterwards, and brings us back here.
bool Session::CaughtUpWithPosts() {
  if (!open_) return true;
  const Time now = device_->nic.simulation().now();
  open_->doorbells.See();
  open_->doorbells.RingSeen(now);
  const Time due = open_->doorbells.last_rung_at() + Driver::kCommandLatency;
  if (std::exchange(open_->has_paused, false) || now >= due) return true;
  watch_.Pause();
  open_->exit_watch.Pause();
  open_->pause_ends.Set(due);
  return false;
}

void Session::EndPause() {
  open_->has_paused = true;
  watch_.Resume(EPOLLIN);
  open_->exit_watch.Resume(EPOLLIN);
  watch_.NoteOutput();
}

Time Session::Attend(Time now, absl::FunctionRef<void(pid_t, bool of_completion)> tell) {
  const Time next_doorbell = open_->doorbells.RingDue(now);
  const bool landed = open_->memory.landing() <= now;
  if (landed) LandStores();
  const bool completed = open_->context.TakeCompletionNews();
  if (completed || landed) tell(pid(), completed);
  return std::min(next_doorbell, open_->memory.landing());
}

bool Session::MayAnswerAtOnce(Time since) const {
  const Time landing = open_->memory.landing();
  return landing != kNever && landing > std::max(since, open_->doorbells.last_rung_at()) &&
         open_->doorbells.RingsFromElsewhere();
}

Time Session::LandStores() {
  const Time landing = open_->memory.TakeLanding();
  if (landing == kNever) return Time::zero();
  device_->nic.dma().SettleAll();
  return landing;
}

bool Session::Serve() {
  std::array<std::byte, channel::kMaxMessageSize> buffer;
  Attachments fds;
  const ssize_t length = channel::ReceiveMessage(socket_.get(), buffer, fds.received);
  if (length < 0 && errno == EAGAIN) return true;
  channel::CommandHeader header{};
  if (std::cmp_less(length, sizeof(header)) || std::cmp_greater(length, buffer.size()))
    return false;
  std::memcpy(&header, buffer.data(), sizeof(header));

  return Dispatch(header.type, std::span(buffer).first(length).subspan(sizeof(header)), fds);
}

bool Session::Dispatch(channel::CommandType type, std::span<const std::byte> body,
                       Attachments& fds) {
  using namespace channel;  // NOLINT(google-build-using-namespace): this lists all of it.
  if (device_ == nullptr) {
    // Another version's Hello may be longer, and still deserves an answer.
    const auto hello = body.first(std::min(body.size(), sizeof(Hello)));
    return DispatchAmong<Hello>(type, hello, fds) && device_ != nullptr;
  }
  if (!open_) {
    return DispatchAmong<channel::ReadNode, FindListener, OpenCm, CmCommand, OpenContext, Consult,
                         Report, AddFault, ClearFaults, DescribeWaits>(type, body, fds);
  }
  if (type >= CommandType::kFirstOfDialects) return AnswerInDialect(type, body, fds);
  return DispatchAmong<
      Consult, EnableDma, QueryDevice, QueryPort, CreateDomain, DestroyDomain, CreateRegion,
      DestroyRegion, CreateAddress, DestroyAddress, CreateChannel, CreateCq, ResizeCq, DestroyCq,
      CreateSrq, ModifySrq, QuerySrq, DestroySrq, CreateQp, ModifyQp, QueryQp, DestroyQp, LimitQp,
      CreateRateEntry, DestroyRateEntry, CreateElement, ModifyElement, DestroyElement, AttachQp,
      QueryClock, ModifyRegion, channel::Prefetch, CreateWindow, DestroyWindow, CreateDeviceMemory,
      DestroyDeviceMemory, OpenXrcd, CloseXrcd, OpenQp, JoinGroup, LeaveGroup>(type, body, fds);
}

template <typename... Commands>
bool Session::DispatchAmong(channel::CommandType type, std::span<const std::byte> body,
                            Attachments& fds) {
  return ((type == Commands::kType && Answer<Commands>(body, fds)) || ...);
}

template <typename Command>
bool Session::Answer(std::span<const std::byte> body, Attachments& fds) {
  Command command{};
  if (body.size() != sizeof(command)) return false;
  std::memcpy(&command, body.data(), sizeof(command));
  const Context::Result<Command> reply = Execute(command, fds);
  return Conclude(reply.status(),
                  reply.ok() ? channel::BytesOf(*reply) : std::span<const std::byte>(), fds);
}

bool Session::AnswerInDialect(channel::CommandType type, std::span<const std::byte> body,
                              Attachments& fds) {
  Dialect* const dialect = open_->context.dialect();
  if (dialect == nullptr) return false;
  if (open_->context.lost()) return Reply(Crashed(), {}, fds);
  const std::optional<Dialect::Reply> reply = dialect->Answer(type, body, fds);
  return reply && Conclude(reply->status(), reply->value_or(std::vector<std::byte>()), fds);
}

bool Session::Conclude(const absl::Status& status, std::span<const std::byte> body,
                       const Attachments& fds) {
  if (!status.ok() || fds.delay <= Time::zero()) return Reply(status, body, fds);
  HoldReply(body, fds.delay);
  return true;
}

// A program that has gone meanwhile is noticed by its socket, so a failure to send is no news.
void Session::HoldReply(std::span<const std::byte> body, Time delay) {
  EventQueue& events = device_->nic.simulation().events;
  if (!held_replies_) {
    held_replies_ = std::make_unique<DelayLine<std::vector<std::byte>>>(
        events, [this](const std::vector<std::byte>& held) { Reply(absl::OkStatus(), held, {}); });
  }
  held_replies_->Push(events.now() + delay, {body.begin(), body.end()});
}

// The socket never blocks: a program that doesn't read its replies is dropped.
bool Session::Reply(const absl::Status& status, std::span<const std::byte> body,
                    const Attachments& fds) {
  const channel::ReplyHeader header{.error = ErrnoOf(status)};
  std::vector<int> descriptors;
  if (status.ok()) {
    for (const UniqueFd& fd : fds.to_send) descriptors.push_back(fd.get());
  } else {
    body = std::as_bytes(std::span(status.message().data(), status.message().size()));
  }
  watch_.NoteOutput();
  return channel::SendMessage(socket_.get(), channel::BytesOf(header), body, descriptors);
}

template <typename Command>
Context::Result<Command> Session::Execute(const Command& command, Attachments& fds) {
  if (open_->context.lost()) return Crashed();
  if constexpr (requires { open_->context.Execute(command, fds); }) {
    return open_->context.Execute(command, fds);
  } else {
    return open_->context.Execute(command);
  }
}

Context::Result<channel::Hello> Session::Execute(const channel::Hello& command,
                                                 Attachments& /*fds*/) {
  if (command.version != channel::kProtocolVersion) {
    return absl::InvalidArgumentError(
        absl::StrCat("the preloaded library speaks protocol ", command.version, " and the fabric ",
                     channel::kProtocolVersion, "; they are from different releases"));
  }
  FAUXNIC_ASSIGN_OR_RETURN(device_, driver_.DeviceOf(command.host));
  return channel::Hello::Reply{.fabric_pid = pid() != 0 ? getpid() : 0,
                               .host_count = driver_.host_count(),
                               .mlx5dv = device_->mlx5dv() ? 1U : 0U,
                               .has_virtual_clock = driver_.has_virtual_clock() ? 1U : 0U,
                               .interface = device_->nic.profile().identity.interface,
                               .reserved = 0,
                               .scrutiny = driver_.oversight().scrutiny(),
                               .watched_verbs = driver_.oversight().WatchedVerbs()};
}

Context::Result<channel::ReadNode> Session::Execute(const channel::ReadNode& command,
                                                    Attachments& /*fds*/) {
  return ReadNode(*device_, {command.path.begin(), std::ranges::find(command.path, '\0')});
}

Context::Result<channel::FindListener> Session::Execute(const channel::FindListener& command,
                                                        Attachments& /*fds*/) {
  const SocketAddress address = {{command.address}, command.port};
  return channel::FindListener::Reply{driver_.listeners().Has(device_->nic.host(), address)};
}

Context::Result<channel::OpenCm> Session::Execute(const channel::OpenCm& /*command*/,
                                                  Attachments& fds) {
  FAUXNIC_ASSIGN_OR_RETURN(fds.to_send.emplace_back(), driver_.cm().Open(device_->nic.host()));
  return channel::Nothing{};
}

Context::Result<channel::CmCommand> Session::Execute(const channel::CmCommand& command,
                                                     Attachments& fds) {
  const channel::CmCommand::Reply reply = driver_.cm().Execute(command, fds.received);
  if (reply.error == 0)
    driver_.listeners().Note(command, fds.received[0].get(), device_->nic.host());
  return reply;
}

Context::Result<channel::OpenContext> Session::Execute(const channel::OpenContext& /*command*/,
                                                       Attachments& fds) {
  FAUXNIC_RETURN_IF_ERROR(driver_.CheckRoomFor(pid()));
  FAUXNIC_ASSIGN_OR_RETURN(std::unique_ptr<Arena> arena, Arena::Create());
  UniqueFd wake(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  for (const int fd : {arena->fd(), driver_.fabric_page_fd(), wake.get()}) {
    if (!fds.to_send.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, 0)))
      return SystemError("open a context");
  }
  FAUXNIC_ASSIGN_OR_RETURN(auto async_events,
                           EventSocket::Create(driver_.reactor(), EventSocket::Kind::kAsync,
                                               fds.to_send.emplace_back()));
  open_ = std::make_unique<OpenState>(*this, std::move(arena), std::move(wake),
                                      std::move(async_events));
  driver_.NoteOpened(*this);

  channel::OpenContext::Reply reply{.gid_count = kGidCount, .gids = {}};
  for (uint32_t i = 0; i < kGidCount; ++i) reply.gids[i] = GidOf(device_->nic.host(), i).bytes;
  return reply;
}

Context::Result<channel::EnableDma> Session::Execute(const channel::EnableDma& command,
                                                     Attachments& fds) {
  FAUXNIC_RETURN_IF_ERROR(open_->memory.Attach(
      command.canary_address, {std::move(fds.received[0]), std::move(fds.received[1])}));
  return channel::Nothing{};
}

}  // namespace fauxnic::driver
