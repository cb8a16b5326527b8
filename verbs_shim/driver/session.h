#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "core/delay_line.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/driver/context.h"
#include "verbs_shim/driver/doorbell_reader.h"
#include "verbs_shim/driver/reactor.h"

namespace fauxnic::driver {

class Driver;

// One connection from a program. A command that can't be understood ends it, and with it
// everything that it made.
class Session {
 public:
  Session(Driver& driver, UniqueFd socket, const ucred& peer);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // 0 if its pid namespace is out of the fabric's sight.
  pid_t pid() const { return peer_.pid; }

  // Null until the program opens a context.
  DoorbellReader* doorbells();

  // As those of the Driver, once it has.
  Time Attend(Time now, absl::FunctionRef<void(pid_t, bool of_completion)> tell);
  Time LandStores();
  bool MayAnswerAtOnce(Time since) const;

  const Context& context() const;
  AddressSpace& memory();
  HostId host() const;
  void ReportLeaks();

  // What this thread has said that it waits for, if anything.
  std::string VigilOf(pid_t thread) const;

 private:
  struct OpenState;
  struct Vigil {
    pid_t thread;
    std::string message;
    Timer too_long;
  };

  bool CaughtUpWithPosts();
  void EndPause();

  // These return false if the session must end.
  bool Serve();
  bool Dispatch(channel::CommandType type, std::span<const std::byte> body, Attachments& fds);
  template <typename... Commands>
  bool DispatchAmong(channel::CommandType type, std::span<const std::byte> body, Attachments& fds);
  template <typename Command>
  bool Answer(std::span<const std::byte> body, Attachments& fds);
  bool AnswerInDialect(channel::CommandType type, std::span<const std::byte> body,
                       Attachments& fds);
  bool Conclude(const absl::Status& status, std::span<const std::byte> body,
                const Attachments& fds);
  bool Reply(const absl::Status& status, std::span<const std::byte> body, const Attachments& fds);
  void HoldReply(std::span<const std::byte> body, Time delay);

  template <typename Command>
  Context::Result<Command> Execute(const Command& command, Attachments& fds);
  Context::Result<channel::Hello> Execute(const channel::Hello& command, Attachments& fds);
  Context::Result<channel::ReadNode> Execute(const channel::ReadNode& command, Attachments& fds);
  Context::Result<channel::FindListener> Execute(const channel::FindListener& command,
                                                 Attachments& fds);
  Context::Result<channel::OpenCm> Execute(const channel::OpenCm& command, Attachments& fds);
  Context::Result<channel::CmCommand> Execute(const channel::CmCommand& command, Attachments& fds);
  Context::Result<channel::OpenContext> Execute(const channel::OpenContext& command,
                                                Attachments& fds);
  Context::Result<channel::EnableDma> Execute(const channel::EnableDma& command, Attachments& fds);

  // session_oversight.cc
  Context::Result<channel::Consult> Execute(const channel::Consult& command, Attachments& fds);
  Context::Result<channel::Report> Execute(const channel::Report& command, Attachments& fds);
  Context::Result<channel::AddFault> Execute(const channel::AddFault& command, Attachments& fds);
  Context::Result<channel::ClearFaults> Execute(const channel::ClearFaults& command,
                                                Attachments& fds);
  Context::Result<channel::DescribeWaits> Execute(const channel::DescribeWaits& command,
                                                  Attachments& fds);
  absl::Status MayLock(uint64_t bytes);

  Driver& driver_;
  UniqueFd socket_;
  ucred peer_;
  Reactor::Watch watch_;
  Device* device_ = nullptr;  // Null until Hello.
  std::unique_ptr<OpenState> open_;
  std::unique_ptr<DelayLine<std::vector<std::byte>>> held_replies_;
  std::unique_ptr<Vigil> vigil_;
};

}  // namespace fauxnic::driver
