#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>

#include "core/status_macros.h"
#include "nic_model/abi/doorbells.h"
#include "verbs_shim/driver/context.h"

namespace fauxnic::driver {

// The commands and queues that one vendor's interface adds to a context. Domains, regions and
// completion channels stay the context's own.
class Dialect {
 public:
  using Reply = absl::StatusOr<std::vector<std::byte>>;
  using Count = std::pair<size_t, const char*>;

  // Null for a device of plain verbs.
  static std::unique_ptr<Dialect> For(Context& context);

  virtual ~Dialect() = default;

  // Gives nothing for a command that it can't understand.
  virtual std::optional<Reply> Answer(channel::CommandType type, std::span<const std::byte> body,
                                      Attachments& fds) = 0;
  // It gets all the context's doorbells.
  virtual void Ring(const abi::Doorbell& doorbell, Time begun_at) = 0;

  // These add to the context's own.
  virtual std::vector<Count> CountObjects() const = 0;
  virtual std::vector<std::string> SourcesOf(uint64_t inode) const = 0;
  virtual std::vector<std::string> DescribeQueues() const = 0;

 protected:
  explicit Dialect(Context& context) : context_(context) {}

  // Calls `self.Execute(command, fds)`, or `self.Execute(command)`, for the command of this type.
  template <typename... Commands, typename Self>
  static std::optional<Reply> AnswerAmong(Self& self, channel::CommandType type,
                                          std::span<const std::byte> body, Attachments& fds) {
    std::optional<Reply> reply;
    ((type == Commands::kType && body.size() == sizeof(Commands) &&
      (reply = AnswerTo<Commands>(self, body, fds))) ||
     ...);
    return reply;
  }

  Context& context() const { return context_; }
  Device& device() const { return context_.device_; }
  Arena& arena() const { return context_.arena_; }
  HandleTable<Domain>& domains() const { return context_.domains_; }
  HandleTable<Registration>& regions() const { return context_.regions_; }
  HandleTable<EventSocket>& channels() const { return context_.channels_; }
  const std::shared_ptr<EventSocket>& async_events() const { return context_.async_events_; }
  // A ring sets it at each completion, which wakes the threads that wait for one.
  bool& completion_written() const { return context_.completion_written_; }
  bool checks_buffers() const { return context_.supervision_.checks_buffers; }
  uint64_t FingerprintOf(const ProtectionDomain& domain, const SendRequest& read) const {
    return context_.FingerprintOf(domain, read);
  }

 private:
  template <typename Command, typename Self>
  static Reply AnswerTo(Self& self, std::span<const std::byte> body, Attachments& fds) {
    Command command{};
    std::memcpy(&command, body.data(), sizeof(command));
    const Context::Result<Command> reply = [&] {
      if constexpr (requires { self.Execute(command, fds); }) {
        return self.Execute(command, fds);
      } else {
        return self.Execute(command);
      }
    }();
    FAUXNIC_RETURN_IF_ERROR(reply.status());
    const std::span<const std::byte> bytes = channel::BytesOf(*reply);
    return std::vector<std::byte>(bytes.begin(), bytes.end());
  }

  Context& context_;
};

// In efa/ and urma/.
std::unique_ptr<Dialect> MakeEfaDialect(Context& context);
std::unique_ptr<Dialect> MakeUrmaDialect(Context& context);

}  // namespace fauxnic::driver
