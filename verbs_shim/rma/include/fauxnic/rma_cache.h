#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include <fauxnic/rma_segment.h>

struct ibv_mr;  // NOLINT(readability-identifier-naming)
struct ibv_pd;  // NOLINT(readability-identifier-naming)

// A registration cache on plain verbs. docs/rma.md is the manual.
namespace fauxnic::rma {

class Region;
class CacheTable;
struct CacheEntry;

// Any thread may call it. A bad argument throws std::invalid_argument.
class __attribute__((visibility("default"))) Cache {
 public:
  struct Options {
    size_t alignment = 4096;  // Of a region's ends: a power of two, up to the page size.
    size_t max_regions = SIZE_MAX;
    size_t max_bytes = SIZE_MAX;
  };

  // They run one at a time, and mustn't call the cache or release a region.
  struct Callbacks {
    // On failure it gives null, with errno.
    std::function<ibv_mr*(void* address, size_t length, int access)> register_memory;
    std::function<void(ibv_mr* mr)> deregister_memory;
  };

  struct Counters {
    uint64_t gets = 0;
    uint64_t fast_hits = 0;
    uint64_t slow_hits = 0;  // Those that first had to catch up with unmappings.
    uint64_t misses = 0;
    uint64_t puts = 0;
    uint64_t registrations = 0;
    uint64_t deregistrations = 0;

    // Regions that left lookup, by their reason.
    uint64_t merges = 0;
    uint64_t unmaps = 0;
    uint64_t invalidations = 0;
    uint64_t evictions = 0;

    // What is registered now.
    uint64_t regions = 0;
    uint64_t bytes = 0;
  };

  // The domain, or what the callbacks use, must outlive the cache and its regions.
  explicit Cache(ibv_pd* domain) : Cache(domain, Options{}) {}
  Cache(ibv_pd* domain, const Options& options);
  Cache(Callbacks callbacks, const Options& options);
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache();

  // `access` has ibv_access_flags. Throws std::system_error if the memory can't be registered.
  Region Get(const void* address, size_t length, int access);

  // Takes every region that overlaps the range out of lookup.
  void Invalidate(const void* address, size_t length);

  Counters counters() const;

  // False once the process's unmappings can't be watched. Then each get registers anew.
  bool reuses_regions() const;

 private:
  std::shared_ptr<CacheTable> table_;
};

// A reference to a registration, which stays valid while it is held.
class __attribute__((visibility("default"))) Region {
 public:
  Region() = default;
  Region(Region&& other) noexcept;
  Region& operator=(Region&& other) noexcept;
  ~Region() { Release(); }

  // It may cover more than was asked for. Null if nothing is held.
  ibv_mr* mr() const;

  // The range that was asked for, or an empty one if nothing is held.
  LocalSegment local() const;
  RemoteSegment remote() const;

  // Takes the registration out of lookup. Its last release deregisters it, and then calls `done`.
  void Invalidate(std::function<void()> done = {});

  void Release() noexcept;

 private:
  friend class Cache;
  Region(CacheEntry* entry, const void* address, size_t length)
      : entry_(entry), address_(address), length_(length) {}

  CacheEntry* entry_ = nullptr;
  const void* address_ = nullptr;
  size_t length_ = 0;
};

}  // namespace fauxnic::rma
