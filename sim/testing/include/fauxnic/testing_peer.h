#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <fauxnic/testing_host.h>
#include <infiniband/verbs.h>

namespace fauxnic::testing {

// How long a wait lasts, unless the test says otherwise.
inline constexpr std::chrono::seconds kPatience{10};

struct PairOptions {
  int client_host = 0;
  int server_host = 1;
  uint32_t depth = 64;  // Of each queue.

  // As in ibv_modify_qp.
  uint8_t timeout = 14;
  uint8_t retry_cnt = 7;
  uint8_t rnr_retry = 7;
  uint8_t min_rnr_timer = 12;
};

// It has a type of its own only so that a failure can print it.
struct Completion : ibv_wc {};

// One end of an RC connection, with one CQ. Its requests are signalled, and their IDs count from 1.
// It keeps their memory alive.
class __attribute__((visibility("default"))) Peer {
 public:
  Peer(Peer&&) noexcept;
  Peer& operator=(Peer&&) noexcept;
  ~Peer();

  const Host& host() const;
  ibv_qp* qp() const;
  ibv_cq* cq() const;
  Counters counters() const { return host().counters(); }

  void Send(const Bytes& bytes, std::optional<uint32_t> immediate = {});
  void Write(const Bytes& bytes, const Buffer& target, size_t offset = 0);
  // These return the memory that the bytes will come to.
  Buffer Receive(size_t capacity);
  Buffer Read(const Buffer& source);

  std::optional<Completion> Poll();
  // It throws if none comes.
  Completion NextCompletion(std::chrono::nanoseconds patience = kPatience);

 private:
  friend class Testbed;
  Peer(const Host& host, const PairOptions& options);
  void ConnectTo(const Peer& other);

  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fauxnic::testing
