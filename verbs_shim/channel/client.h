#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/channel/socket.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic::channel {

// What goes with a command besides its body.
struct CallOptions {
  uint32_t thread = 0;
  int64_t time_ps = 0;
  std::span<const int> send = {};
  Descriptors* receive = nullptr;
};

// The program's end of a connection, for one thread at a time. Calls return 0 or an errno value,
// which is EIO once the fabric has gone.
class Client {
 public:
  // Connects and says hello.
  int Open(const char* address, uint32_t host);
  void Close() { socket_.Reset(); }
  // Ends the connection, and waits until the fabric has freed all that it made.
  void Finish();

  template <typename Command>
  int Call(Command command, typename Command::Reply& reply, const CallOptions& options = {}) {
    static_assert(sizeof(CommandHeader) + sizeof(command) <= kMaxMessageSize &&
                  sizeof(ReplyHeader) + sizeof(reply) <= kMaxMessageSize);
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&command);  // Valgrind would blame the program for sending it.
#endif
    return Exchange(Command::kType, BytesOf(command), std::as_writable_bytes(std::span(&reply, 1)),
                    options);
  }

  int Tell(const Report& report, std::string_view text);

  // Why the last call failed.
  const char* complaint() const { return complaint_.data(); }

  int fd() const { return socket_.get(); }
  // 0 if the fabric is in another pid namespace.
  pid_t fabric_pid() const { return greeting_.fabric_pid; }
  uint32_t host_count() const { return greeting_.host_count; }
  bool mlx5dv() const { return greeting_.mlx5dv != 0; }
  Interface interface() const { return greeting_.interface; }
  bool has_virtual_clock() const { return greeting_.has_virtual_clock != 0; }
  const Scrutiny& scrutiny() const { return greeting_.scrutiny; }
  abi::VerbSet watched_verbs() const { return greeting_.watched_verbs; }

 private:
  int Exchange(CommandType type, std::span<const std::byte> command, std::span<std::byte> reply,
               const CallOptions& options);
  int Complain(int error, std::span<const char> text);

  UniqueFd socket_;
  Hello::Reply greeting_{};
  uint64_t sequence_ = 0;
  std::array<char, kMaxMessageSize> complaint_{};
};

}  // namespace fauxnic::channel
