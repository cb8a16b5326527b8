#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>

#include <fauxnic/rma_segment.h>

struct ibv_pd;  // NOLINT(readability-identifier-naming)

// One-sided transfers on plain verbs. docs/rma.md is the manual.
namespace fauxnic::rma {

inline constexpr size_t kMaxSegments = 4;
inline constexpr size_t kMaxInjectBytes = 64;

// An argument that is one segment, a list of them in braces, or a contiguous container.
template <typename Segment>
class Segments {
 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is its job.
  Segments(const Segment& one) : begin_(&one), size_(1) {}
  Segments(std::initializer_list<Segment> list) : begin_(std::data(list)), size_(list.size()) {}
  template <typename Container, typename = typename Container::value_type>
  Segments(const Container& all) : begin_(all.data()), size_(all.size()) {}
  // NOLINTEND(google-explicit-constructor)

  const Segment* begin() const { return begin_; }
  const Segment* end() const { return begin_ + size_; }
  size_t size() const { return size_; }

 private:
  const Segment* begin_;
  size_t size_;
};

// What a peer needs to connect. It can be sent as its bytes.
struct Address {
  std::array<uint8_t, 16> gid{};
  uint32_t qp = 0;
  uint16_t lid = 0;
  uint8_t mtu = 0;  // An ibv_mtu.
  uint8_t max_reads = 0;
};

// How far a write must have come to complete. At each but the first, a read completes with its
// data.
enum class Level : uint8_t {
  kNone,      // Only a failure gives a completion.
  kTransmit,  // The target's NIC has acknowledged the bytes, so the source may be reused.
  kDelivery,  // And it has taken the remote data, for the target's next polls.
  kCommit,    // And a read has flushed the bytes to the target's memory.
};

struct Request {
  uint64_t context = 0;  // Comes back in the completion.
  Level level = Level::kDelivery;
  std::optional<uint64_t> data{};  // For a completion at the target, after a write's bytes.
};

enum class [[nodiscard]] Outcome : uint8_t { kPosted, kTryAgain };

struct Completion {
  enum class Kind : uint8_t { kWrite, kRead, kRemoteWrite };

  Kind kind = Kind::kWrite;
  int status = 0;        // An ibv_wc_status, so 0 is success.
  uint64_t context = 0;  // Of our own request.
  uint64_t data = 0;     // Of a remote write.
  size_t length = 0;
};

// One end of a reliable connection, for one thread at a time. A bad argument throws
// std::invalid_argument, a call out of order std::logic_error, and a failed verb std::system_error.
class __attribute__((visibility("default"))) Endpoint {
 public:
  struct Options {
    uint32_t depth = 64;  // Operations in the queue, and remote completions that await a poll.
    uint8_t port = 1;
    std::optional<uint8_t> gid_index{};  // By default RoCEv2 over IPv4, if the port has it.
  };

  // The domain must outlive it.
  explicit Endpoint(ibv_pd* domain) : Endpoint(domain, Options{}) {}
  Endpoint(ibv_pd* domain, const Options& options);
  Endpoint(Endpoint&&) noexcept;
  Endpoint& operator=(Endpoint&&) noexcept;
  ~Endpoint();

  Address address() const;
  void Connect(const Address& peer);

  // Both sides must have the same total length. `kTryAgain` means that the queue is full and
  // nothing was done; polling makes room.
  Outcome Write(Segments<LocalSegment> from, Segments<RemoteSegment> to,
                const Request& request = {});
  Outcome Read(Segments<LocalSegment> into, Segments<RemoteSegment> from,
               const Request& request = {});
  // Writes `to.length` bytes that need no key and are copied at once, at the level `kNone`.
  Outcome Inject(const void* bytes, const RemoteSegment& to, std::optional<uint64_t> data = {});

  // Never waits.
  std::optional<Completion> Poll();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

// For two endpoints of one process.
inline void Connect(Endpoint& one, Endpoint& other) {
  one.Connect(other.address());
  other.Connect(one.address());
}

}  // namespace fauxnic::rma
