#include "verbs_shim/driver/vectored_copy.h"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace fauxnic::driver {
namespace {

// Pinning a page for a further remote range costs about as much as reading this many bytes in vain.
// It is less than a page, so a gap has no page of its own, and can't fault.
constexpr size_t kLongestGap = 1024;
// A further local range costs more than copying this many bytes once again.
constexpr size_t kLongestBounced = 512;
constexpr size_t kBounceBufferSize = 16 << 10;

// One side of a call.
class Ranges {
 public:
  void Append(const void* start, size_t size) {
    items_[count_++] = {.iov_base = const_cast<void*>(start), .iov_len = size};
  }
  void Join(const void* start, size_t size) {
    if (count_ > 0 && end() == reinterpret_cast<uint64_t>(start)) {
      items_[count_ - 1].iov_len += size;
    } else {
      Append(start, size);
    }
  }

  uint64_t end() const {
    return reinterpret_cast<uint64_t>(items_[count_ - 1].iov_base) + items_[count_ - 1].iov_len;
  }
  const iovec* data() const { return items_.data(); }
  size_t size() const { return count_; }

 private:
  std::array<iovec, 1 + (2 * kTransfersPerCall)> items_;
  size_t count_ = 0;
};

// A call, as it is put together.
struct Call {
  // The bytes that the local side has been given.
  void AddRemote(uint64_t address, size_t size) {
    if (size > 0) remote.Join(reinterpret_cast<const void*>(address), size);
    total += static_cast<ssize_t>(size);
  }
  void EndTransfer() { ends[transfers++] = total; }

  ssize_t Make(decltype(process_vm_readv)& copy, pid_t thread) const {
    const ssize_t copied =
        copy(thread, local.data(), local.size(), remote.data(), remote.size(), 0);
    if (copied < 0) return copied;
    return std::upper_bound(ends.begin(), ends.begin() + transfers, copied) - ends.begin();
  }

  Ranges local;
  Ranges remote;
  std::array<ssize_t, kTransfersPerCall> ends;
  size_t transfers = 0;
  ssize_t total = 0;
};

}  // namespace

// Short loads, and the gaps between close ones, run together through a buffer while it has room.
ssize_t ReadInOneCall(pid_t thread, uint64_t canary, std::span<const Transfer> transfers) {
  Call call;
  std::array<std::byte, kBounceBufferSize> buffer;
  std::span<std::byte> room = buffer;
  const auto bounce = [&](uint64_t address, size_t size) {
    const std::byte* const place = room.data();
    room = room.subspan(size);
    call.local.Join(place, size);
    call.AddRemote(address, size);
    return place;
  };
  bounce(canary, 1);

  std::array<const std::byte*, kTransfersPerCall> bounced_to;
  for (size_t i = 0; i < transfers.size(); ++i) {
    const uint64_t address = transfers[i].address;
    const std::span<std::byte> bytes = transfers[i].bytes;
    bounced_to[i] = nullptr;
    if (!bytes.empty()) {
      const uint64_t gap = address - call.remote.end();
      if (gap > 0 && gap <= std::min(kLongestGap, room.size())) bounce(address - gap, gap);
      if (bytes.size() <= std::min(kLongestBounced, room.size())) {
        bounced_to[i] = bounce(address, bytes.size());
      } else {
        call.local.Join(bytes.data(), bytes.size());
        call.AddRemote(address, bytes.size());
      }
    }
    call.EndTransfer();
  }

  const ssize_t whole = call.Make(process_vm_readv, thread);
  for (ssize_t i = 0; i < whole; ++i) {
    const std::span<std::byte> bytes = transfers[i].bytes;
    if (bounced_to[i] != nullptr) std::memcpy(bytes.data(), bounced_to[i], bytes.size());
  }
  return whole;
}

// Each local range is a copy of its own, so those that end messages are joined to no other.
ssize_t WriteInOneCall(pid_t thread, uint64_t canary, std::span<const Transfer> transfers) {
  constexpr std::byte kZero{};
  Call call;
  call.local.Append(&kZero, 1);
  call.AddRemote(canary, 1);
  bool in_message = false;
  for (const Transfer& transfer : transfers) {
    const size_t tail = TailOf(transfer);
    if (in_message && !transfer.ends_message) {
      call.local.Join(transfer.bytes.data(), transfer.bytes.size());
    } else {
      call.local.Append(transfer.bytes.data(), transfer.bytes.size() - tail);
    }
    in_message = !transfer.ends_message;
    if (tail > 0) call.local.Append(transfer.bytes.last(tail).data(), tail);
    call.AddRemote(transfer.address, transfer.bytes.size());
    call.EndTransfer();
  }
  return call.Make(process_vm_writev, thread);
}

}  // namespace fauxnic::driver
