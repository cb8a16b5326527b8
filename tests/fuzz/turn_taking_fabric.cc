#include "tests/fuzz/turn_taking_fabric.h"

#include <poll.h>

#include <csignal>
#include <random>

#include <absl/strings/str_cat.h>

namespace fauxnic::fuzz {
namespace {

bool IsReadable(int socket) {
  pollfd wanted = {.fd = socket, .events = POLLIN, .revents = 0};
  return poll(&wanted, 1, 0) > 0;
}

}  // namespace

TurnTakingFabric::TurnTakingFabric(const Config& config, const channel::Scrutiny& scrutiny,
                                   bool virtual_clock)
    : fabric_(config),
      budget_(fabric_.simulation()),
      oversight_(fabric_, scrutiny, [](std::string_view text) { Check(!text.empty(), "no text"); }),
      address_(absl::StrCat("@fauxnic-fuzz-", getpid(), "-", std::random_device()())) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  UniqueFd listener = channel::Listen(address_.c_str());
  Check(static_cast<bool>(listener), "cannot listen");
  const std::array nics = {&fabric_.nic(0), &fabric_.nic(1)};
  driver_ = driver::Driver::Create(reactor_, std::move(listener), nics, oversight_).value();
  if (virtual_clock) driver_->UseVirtualClock();
}

void TurnTakingFabric::Turn(Time span) {
  reactor_.Poll();
  if (driver_->has_virtual_clock()) {
    driver_->Attend(now(), [](pid_t /*pid*/, bool /*of_completion*/) {});
  } else {
    driver_->SeeDoorbells();
    driver_->RingSeenDoorbells(now());
    driver_->WakeParkedThreads();
  }
  reactor_.Dispatch();
  budget_.RunFor(span);
  Check(!memory_.trespassed(), "the fabric has written to memory that was never registered for it");
}

bool TurnTakingFabric::Await(int socket) {
  // The first may only accept the connection.
  for (int turn = 0; turn < 2 && !IsReadable(socket); ++turn) Turn(0s);
  for (Time span = driver::Driver::kCommandLatency; !IsReadable(socket); span *= 2) {
    if (budget_.spent()) return false;
    Check(span < 24 * 3600s, "a command has no answer");
    Turn(span);
  }
  return true;
}

Line::Line(TurnTakingFabric& fabric, HostId host)
    : fabric_(fabric), socket_(channel::Connect(fabric.address().c_str())) {
  Call(channel::Hello{.version = channel::kProtocolVersion, .host = host});
}

bool Line::Exchange(channel::CommandType type, std::span<const std::byte> command,
                    std::span<std::byte> reply, std::span<const int> send) {
  const bool was_refused_before = std::exchange(was_refused, true);
  if (!socket_) return false;
  const channel::CommandHeader header = {type, 0, 0, fabric_.now().count()};
  channel::SendMessage(socket_.get(), channel::BytesOf(header), command, send);
  if (!fabric_.Await(socket_.get())) {
    Close();
    return false;
  }

  struct {
    channel::ReplyHeader header;
    std::array<std::byte, channel::kMaxMessageSize - sizeof(channel::ReplyHeader)> body;
  } message;
  received = {};
  const ssize_t length = channel::ReceiveMessage(
      socket_.get(), std::as_writable_bytes(std::span(&message, 1)), received);
  if (length <= 0) {
    // Another dialect's command is malformed in this one.
    Check(at_fault || type >= channel::CommandType::kFirstOfDialects,
          "the fabric has hung up on a well-formed command");
    Close();
    return false;
  }
  const ssize_t size = length - static_cast<ssize_t>(sizeof(message.header));
  if (message.header.error != 0) {
    Check(message.header.error > 0 && size > 0, "a refusal lacks an errno value or a reason");
    return false;
  }
  Check(size == std::ssize(reply), "a reply has the wrong size");
  std::memcpy(reply.data(), message.body.data(), size);
  was_refused = was_refused_before;
  return true;
}

}  // namespace fauxnic::fuzz
