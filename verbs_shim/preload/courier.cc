#include "verbs_shim/preload/courier.h"

#include <sys/single_threaded.h>

#include <algorithm>

#include "verbs_shim/channel/readable.h"
#include "verbs_shim/channel/valgrind.h"
#include "verbs_shim/preload/objects.h"

namespace fauxnic::shim {
namespace {

constexpr uint64_t kPageSize = 4096;
// Bounds the search that each post makes.
constexpr size_t kMostQueues = 16;

// A fenced request may be waiting for a read to fill its buffer.
bool MayHaveParcel(const abi::SendEntry& entry) {
  return entry.opcode <= abi::SendOpcode::kWrite && entry.size == 1 &&
         (entry.flags & (abi::send_flag::kInline | abi::send_flag::kFenced)) == 0;
}

// A request can be over without a completion, and its buffer freed. So no sanitizer may see this,
// nor turn it into a memcpy.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] void Pack(abi::LoneSegment& lone) {
  const auto* const source = reinterpret_cast<const volatile std::byte*>(lone.segment.address);
  for (uint32_t i = 0; i < lone.segment.length; ++i) lone.parcel[i] = source[i];
}

}  // namespace

void Courier::Note(const WorkQueue& sends) {
  if (__libc_single_threaded == 0 || backlogs_.size() == kMostQueues ||
      std::ranges::find(backlogs_, &sends, &Backlog::sends) != backlogs_.end()) {
    return;
  }
  // Valgrind and the checker are there to judge the program's own use of its buffers.
  if (sends.checker == nullptr && !valgrind::IsRunning()) {
    backlogs_.push_back({.sends = &sends, .from = sends.produced});
  }
}

void Courier::Forget(const WorkQueue& sends) {
  const std::lock_guard lock(forgetting_);
  std::erase_if(backlogs_, [&](const Backlog& backlog) { return backlog.sends == &sends; });
}

void Courier::PackParcels() {
  if (__libc_single_threaded == 0) return;
  uint64_t readable_page = UINT64_MAX;
  for (const auto& [sends, from] : backlogs_) {
    for (uint64_t at = std::max(from, sends->freed.load()); at < sends->produced; ++at) {
      auto& entry = *reinterpret_cast<abi::SendEntry*>(sends->ring.slot(at));
      if (!MayHaveParcel(entry)) continue;
      auto& lone = *reinterpret_cast<abi::LoneSegment*>(&entry + 1);
      const auto [address, length, key] = lone.segment;
      const uint64_t page = address / kPageSize;
      if (length == 0 || length > abi::kMaxParcel || (address + length - 1) / kPageSize != page ||
          (page != readable_page && !IsReadable(address, length))) {
        continue;
      }
      readable_page = page;
      Pack(lone);
      lone.packed.store(1, std::memory_order_release);
    }
  }
  backlogs_.clear();
}

}  // namespace fauxnic::shim
