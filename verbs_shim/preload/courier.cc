#include "verbs_shim/preload/courier.h"

#include <sys/single_threaded.h>

#include "verbs_shim/hook/readable.h"
#include "verbs_shim/preload/objects.h"

namespace fauxnic::shim {
namespace {

bool SendsOneSegment(const abi::SendEntry& entry) {
  return entry.opcode <= abi::SendOpcode::kWrite && entry.size == 1 &&
         (entry.flags & abi::send_flag::kInline) == 0;
}

// A request can be over without a completion, and its buffer freed. So no sanitizer may see this,
// nor the compiler turn it into a memcpy.
[[gnu::no_sanitize_address]] void Fill(abi::LoneSegment& lone) {
  const auto* const source = reinterpret_cast<const volatile std::byte*>(lone.segment.address);
  for (uint32_t i = 0; i < lone.segment.length; ++i) lone.enclosure[i] = source[i];
}

}  // namespace

void Courier::Note(const WorkQueue& sends, uint64_t position) {
  // The checker is there to show a race at its worst.
  if (__libc_single_threaded == 0 || sends.checker != nullptr || sends.freed != position) return;
  sends_.store(&sends, std::memory_order_relaxed);
  position_ = position;
}

void Courier::Forget(const WorkQueue& sends) {
  const WorkQueue* noted = &sends;
  sends_.compare_exchange_strong(noted, nullptr);
}

void Courier::Enclose() {
  const WorkQueue* const sends = sends_.load(std::memory_order_relaxed);
  if (sends == nullptr || __libc_single_threaded == 0) return;
  sends_.store(nullptr, std::memory_order_relaxed);
  auto& entry = *reinterpret_cast<abi::SendEntry*>(sends->ring.slot(position_));
  if (sends->freed != position_ || !SendsOneSegment(entry)) return;
  auto& lone = *reinterpret_cast<abi::LoneSegment*>(&entry + 1);
  if (lone.segment.length > abi::kMaxEnclosure ||
      !IsSurelyReadable(lone.segment.address, lone.segment.length)) {
    return;
  }
  Fill(lone);
  lone.enclosed.store(1, std::memory_order_release);
}

}  // namespace fauxnic::shim
