#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <bit>
#include <random>

#include <fauxnic/testing_host.h>

#include "sim/testing/device.h"
#include "verbs_shim/rma/errors.h"

namespace fauxnic::testing {
namespace {

constexpr uint8_t kPort = 1;

}  // namespace

Bytes Pattern(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  Bytes bytes(size);
  std::ranges::generate(bytes, [&] { return 1 + (random() % UINT8_MAX); });
  return bytes;
}

// An empty buffer has a byte all the same, since nothing can't be registered.
struct Buffer::Parts {
  Parts(std::shared_ptr<Device> owner, size_t length, int access)
      : device(std::move(owner)),
        size(length),
        memory(std::max<size_t>(size, 1)),
        region(device->cache().Get(memory.data(), memory.size(), access)) {}
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  // Its key mustn't open whatever gets the memory next.
  ~Parts() { region.Invalidate(); }

  std::shared_ptr<Device> device;
  size_t size;
  Bytes memory;
  rma::Region region;
};

uint8_t* Buffer::data() const { return parts_->memory.data(); }

size_t Buffer::size() const { return parts_->size; }

rma::LocalSegment Buffer::local() const { return {data(), size(), parts_->region.local().key}; }

rma::RemoteSegment Buffer::remote() const {
  return {reinterpret_cast<uint64_t>(data()), size(), parts_->region.remote().key};
}

ibv_context* Host::context() const { return device_->context(); }

ibv_pd* Host::pd() const { return device_->pd(); }

uint8_t Host::gid_index() const { return rma::DefaultGidIndex(context(), kPort); }

ibv_gid Host::gid() const {
  ibv_gid_entry entry{};
  rma::Check(ibv_query_gid_ex(context(), kPort, gid_index(), &entry, 0), "ibv_query_gid_ex");
  return entry.gid;
}

std::string Host::address() const {
  const auto address = std::bit_cast<in6_addr>(gid());
  std::array<char, INET6_ADDRSTRLEN> text{};
  return IN6_IS_ADDR_V4MAPPED(&address)
             ? inet_ntop(AF_INET, &address.s6_addr32[3], text.data(), text.size())
             : inet_ntop(AF_INET6, &address, text.data(), text.size());
}

void Host::Enter() const { device_->Enter(); }

Buffer Host::Allocate(size_t size, int access) const {
  return Buffer(std::make_shared<Buffer::Parts>(device_, size, access));
}

Buffer Host::Hold(const Bytes& bytes, int access) const {
  Buffer buffer = Allocate(bytes.size(), access);
  std::ranges::copy(bytes, buffer.data());
  return buffer;
}

Counters Host::counters() const {
  const Device& device = *device_;
  return {.packets_sent = device.ReadCounter("counters/port_xmit_packets"),
          .packets_received = device.ReadCounter("counters/port_rcv_packets"),
          .rnr_naks_sent = device.ReadCounter("hw_counters/out_of_buffer"),
          .rnr_naks_received = device.ReadCounter("hw_counters/rnr_nak_retry_err"),
          .sequence_naks_received = device.ReadCounter("hw_counters/packet_seq_err"),
          .timeouts = device.ReadCounter("hw_counters/local_ack_timeout_err"),
          .out_of_sequence = device.ReadCounter("hw_counters/out_of_sequence"),
          .duplicate_requests = device.ReadCounter("hw_counters/duplicate_request"),
          .cnps_sent = device.ReadCounter("hw_counters/np_cnp_sent"),
          .cnps_received = device.ReadCounter("hw_counters/rp_cnp_handled")};
}

}  // namespace fauxnic::testing
