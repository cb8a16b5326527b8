#include "verbs_shim/recorder/requests.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <utility>

#include "verbs_shim/channel/no_cancellation.h"

namespace fauxnic::recorder {
namespace {

// The kernel does the copying, since a bad address must give an error completion and not a crash.
bool CopyIn(uint64_t address, std::span<std::byte> to) {
  const channel::NoCancellation uninterrupted;
  const int error_before = errno;
  const iovec local = {.iov_base = to.data(), .iov_len = to.size()};
  const iovec remote = {.iov_base = reinterpret_cast<void*>(address), .iov_len = to.size()};
  ssize_t copied = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
  if (copied < 0 && errno != EFAULT) {
    const UniqueFd memory(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
    copied = pread(memory.get(), to.data(), to.size(), static_cast<off_t>(address));
  }
  errno = error_before;
  return std::cmp_equal(copied, to.size());
}

bool CarriesData(uint32_t opcode) {
  return opcode < IBV_WR_RDMA_READ || opcode == IBV_WR_SEND_WITH_INV;
}

}  // namespace

size_t PayloadSizeOf(Segments segments) {
  size_t size = 0;
  for (const ibv_sge& segment : segments) size += segment.length;
  return std::min<size_t>(size, kMaxPayload);
}

bool Gather(Segments segments, std::span<std::byte> to) {
  for (const ibv_sge& segment : segments) {
    const size_t size = std::min<size_t>(segment.length, to.size());
    if (size > 0 && !CopyIn(segment.addr, to.first(size))) return false;
    to = to.subspan(size);
  }
  return true;
}

void AddSend(Intent& intent, const entry::PostSend& request, Segments segments, bool more,
             std::span<const std::byte> copy) {
  const bool carries_data = CarriesData(request.opcode);
  const size_t payload_size = carries_data && KeepsPayloads() ? PayloadSizeOf(segments) : 0;
  entry::PostSend& added = intent.Add(request, segments.size_bytes() + payload_size, more);
  added.segment_count = segments.size();
  auto* next = reinterpret_cast<ibv_sge*>(&added + 1);
  const bool is_inline = carries_data && (request.flags & IBV_SEND_INLINE) != 0;
  for (const ibv_sge& segment : segments) {
    *next++ = {
        .addr = segment.addr, .length = segment.length, .lkey = is_inline ? 0 : segment.lkey};
  }
  if (payload_size == 0) return;
  const std::span payload(reinterpret_cast<std::byte*>(next), payload_size);
  const bool copied = copy.size() == payload_size;
  if (copied) std::ranges::copy(copy, payload.begin());
  if (copied || Gather(segments, payload)) added.payload_size = payload_size;
}

void AddReceive(Intent& intent, Address queue, bool shared, uint64_t id, Segments segments) {
  entry::PostRecv& added =
      intent.Add(entry::PostRecv{.queue = queue,
                                 .wr_id = id,
                                 .segment_count = static_cast<uint32_t>(segments.size()),
                                 .shared = shared},
                 segments.size_bytes());
  std::ranges::copy(segments, reinterpret_cast<ibv_sge*>(&added + 1));
}

}  // namespace fauxnic::recorder
