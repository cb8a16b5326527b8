#include "nic_model/cache.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "core/prefetch.h"
#include "core/random.h"
#include "nic_model/contexts.h"
#include "nic_model/resources.h"

namespace fauxnic {
namespace {

// A context, or a line of eight page-table entries.
constexpr uint64_t EntrySizeOf(CacheKind kind) {
  return kind == CacheKind::kContexts ? kContextSize : 64;
}

}  // namespace

struct Cache::Content {
  Simulation& simulation;
  CacheKind kind;
  Pcie& pcie;
  Slots misses;
  RandomStream random;
  absl::flat_hash_set<uint64_t> present = {};
  std::vector<uint64_t> tags = {};
  // The next two to go are drawn ahead, so that they can be prefetched.
  std::array<uint32_t, 2> victims = {};
};

Cache::Cache(Simulation& simulation, HostId host, CacheKind kind, const Profile::Cache& settings,
             Pcie& pcie)
    : capacity_(settings.entries),
      content_(new Content{
          simulation, kind, pcie, Slots(settings.outstanding_misses),
          RandomStream(simulation.seed, kind == CacheKind::kContexts ? "contexts" : "translations",
                       host)}) {}

Cache::~Cache() = default;

void Cache::Forget(uint32_t owner, uint64_t lines) {
  absl::flat_hash_set<uint64_t>& present = content_->present;
  if (lines > present.size()) {
    absl::erase_if(present, [owner](uint64_t tag) { return static_cast<uint32_t>(tag) == owner; });
    return;
  }
  for (uint64_t line = 0; line < lines; ++line) present.erase(line << 32 | owner);
}

Time Cache::Look(uint64_t tag) {
  Content& cache = *content_;
  previous_ = std::exchange(latest_, tag);
  if (!cache.present.insert(tag).second) return Time::zero();
  if (cache.tags.size() < capacity_) {
    cache.tags.push_back(tag);
    if (cache.tags.size() == capacity_) {
      for (uint32_t& victim : cache.victims) victim = cache.random.Below(capacity_);
    }
  } else {
    const uint64_t victim = std::exchange(cache.tags[cache.victims[0]], tag);
    cache.present.erase(victim);
    if (victim == previous_) previous_ = tag;
    cache.victims = {cache.victims[1], static_cast<uint32_t>(cache.random.Below(capacity_))};
    cache.present.prefetch(cache.tags[cache.victims[0]]);
    Prefetch(&cache.tags[cache.victims[1]]);
  }

  cache.simulation.Emit(event::CacheMissed{cache.kind});
  const Time now = cache.simulation.now();
  // It waits for the link or for its turn among the misses, whichever takes longer.
  Time& slot = cache.misses.Take(1).front();
  slot = std::max(now + cache.pcie.Read(EntrySizeOf(cache.kind)),
                  std::max(slot, now) + cache.pcie.read_latency());
  return slot - now;
}

}  // namespace fauxnic
