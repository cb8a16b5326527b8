#include <bit>
#include <string>
#include <utility>

#include <fauxnic/rma_cache.h>
#include <infiniband/verbs.h>

#include "verbs_shim/rma/cache_table.h"
#include "verbs_shim/rma/errors.h"

namespace fauxnic::rma {
namespace {

constexpr int kRemoteWrites = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
// A region with more of these serves whoever wants fewer, which isn't so of the other flags.
constexpr int kRights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | kRemoteWrites;

Cache::Callbacks VerbsOn(ibv_pd* domain) {
  if (domain == nullptr) Refuse("a cache needs a protection domain, not null");
  return {[domain](void* address, size_t length, int access) {
            return ibv_reg_mr(domain, address, length, access);
          },
          ibv_dereg_mr};
}

Range CheckedRange(const void* address, size_t length) {
  const Range range = Range::Of(reinterpret_cast<uintptr_t>(address), length);
  if (length == 0) Refuse("the range is empty");
  if (address == nullptr) Refuse("the range starts at null");
  if (range.end > kAllMemory.end - kPageSize) Refuse("the range runs past the end of memory");
  return range;
}

}  // namespace

Cache::Cache(ibv_pd* domain, const Options& options) : Cache(VerbsOn(domain), options) {}

Cache::Cache(Callbacks callbacks, const Options& options) {
  // A larger alignment would take in pages that aren't the caller's, and could go at any moment.
  if (!std::has_single_bit(options.alignment) || options.alignment > kPageSize) {
    Refuse("the alignment must be a power of two up to " + std::to_string(kPageSize) + ", not " +
           std::to_string(options.alignment));
  }
  if (options.max_regions == 0) Refuse("max_regions must be at least 1");
  if (options.max_bytes < options.alignment) Refuse("max_bytes must be at least the alignment");
  if (!callbacks.register_memory || !callbacks.deregister_memory) {
    Refuse("a cache needs both of its callbacks");
  }
  table_ = std::make_shared<CacheTable>(std::move(callbacks), options);
}

Cache::~Cache() { table_->Invalidate(kAllMemory); }

Region Cache::Get(const void* address, size_t length, int access) {
  const Range range = CheckedRange(address, length);
  if ((access & ~kRights) != 0) {
    Refuse("access may have only LOCAL_WRITE, REMOTE_WRITE, REMOTE_READ and REMOTE_ATOMIC");
  }
  if ((access & kRemoteWrites) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    Refuse("REMOTE_WRITE and REMOTE_ATOMIC need LOCAL_WRITE too");
  }
  const size_t slack = table_->options().alignment - 1;
  const Range aligned = {range.begin & ~slack, (range.end + slack) & ~slack};
  return {&table_->Get({aligned, access}), address, length};
}

void Cache::Invalidate(const void* address, size_t length) {
  table_->Invalidate(CheckedRange(address, length));
}

Cache::Counters Cache::counters() const { return table_->counters(); }

bool Cache::reuses_regions() const { return table_->reuses_regions(); }

Region::Region(Region&& other) noexcept
    : Region(std::exchange(other.entry_, nullptr), other.address_, other.length_) {}

Region& Region::operator=(Region&& other) noexcept {
  Region taken(std::move(other));
  std::swap(entry_, taken.entry_);
  address_ = taken.address_;
  length_ = taken.length_;
  return *this;
}

ibv_mr* Region::mr() const { return entry_ != nullptr ? entry_->mr : nullptr; }

LocalSegment Region::local() const {
  if (entry_ == nullptr) return {};
  return {address_, length_, entry_->mr->lkey};
}

RemoteSegment Region::remote() const {
  if (entry_ == nullptr) return {};
  return {reinterpret_cast<uintptr_t>(address_), length_, entry_->mr->rkey};
}

void Region::Invalidate(std::function<void()> done) {
  if (entry_ == nullptr) throw std::logic_error(Message("the region holds nothing to invalidate"));
  entry_->table->Invalidate(*entry_, std::move(done));
}

void Region::Release() noexcept {
  if (CacheEntry* const entry = std::exchange(entry_, nullptr)) entry->table->Put(*entry);
}

}  // namespace fauxnic::rma
