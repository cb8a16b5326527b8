#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <fauxnic/rma_cache.h>
#include <infiniband/verbs.h>

namespace fauxnic::testing {

class Device;

using Bytes = std::vector<uint8_t>;

// Bytes that depend on their place and on the seed. None is 0, which fresh memory holds.
__attribute__((visibility("default"))) Bytes Pattern(size_t size, uint64_t seed = 0);

inline constexpr int kAllAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

// Registered memory. Copies share it, and the last one deregisters it.
class __attribute__((visibility("default"))) Buffer {
 public:
  uint8_t* data() const;
  size_t size() const;
  Bytes bytes() const { return {data(), data() + size()}; }

  rma::LocalSegment local() const;
  rma::RemoteSegment remote() const;

 private:
  friend class Host;
  struct Parts;
  explicit Buffer(std::shared_ptr<Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<Parts> parts_;
};

// Of a host's port, since the fabric began.
struct Counters {
  uint64_t packets_sent = 0;
  uint64_t packets_received = 0;
  uint64_t rnr_naks_sent = 0;
  uint64_t rnr_naks_received = 0;
  uint64_t sequence_naks_received = 0;
  uint64_t timeouts = 0;
  uint64_t out_of_sequence = 0;
  uint64_t duplicate_requests = 0;
  uint64_t cnps_sent = 0;
  uint64_t cnps_received = 0;
};

// A host's open device, with a protection domain. Copies share them.
class __attribute__((visibility("default"))) Host {
 public:
  ibv_context* context() const;
  ibv_pd* pd() const;

  // Of port 1, for RoCEv2 over IPv4 if it has that.
  uint8_t gid_index() const;
  ibv_gid gid() const;
  std::string address() const;

  // From now on, a device that the process opens or a child that it starts is on this host.
  void Enter() const;

  // `access` has ibv_access_flags.
  Buffer Allocate(size_t size, int access = kAllAccess) const;
  Buffer Hold(const Bytes& bytes, int access = kAllAccess) const;

  // It needs the model.
  Counters counters() const;

 private:
  friend class Testbed;
  explicit Host(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  std::shared_ptr<Device> device_;
};

}  // namespace fauxnic::testing
