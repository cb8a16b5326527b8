// Prints the CPU time in ns of a hit and its release: in our cache, and then in UCX's.
// usage: rcache_timer REGIONS

#include <sys/mman.h>
#include <ucm/api/ucm.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <fauxnic/rma_cache.h>
#include <infiniband/verbs.h>
extern "C" {
#include <ucs/memory/rcache.h>
}

namespace {

constexpr size_t kRegionSize = 64 << 10;
constexpr size_t kMessageSize = 256;
constexpr size_t kHitsPerTurn = 1 << 16;
constexpr int kTurns = 21;

size_t registrations = 0;

void Require(bool condition, const char* complaint) {
  if (condition) return;
  std::fprintf(stderr, "rcache_timer: %s\n", complaint);
  std::exit(1);
}

fauxnic::rma::Cache::Callbacks OurCallbacks() {
  static ibv_mr mr;
  return {[](void*, size_t, int) { return ++registrations, &mr; }, [](ibv_mr*) {}};
}

ucs_rcache_t* NewUcxCache() {
  static const ucs_rcache_ops_t callbacks = {
      [](void*, ucs_rcache_t*, void*, ucs_rcache_region_t*, uint16_t) {
        return ++registrations, UCS_OK;
      },
      [](void*, ucs_rcache_t*, ucs_rcache_region_t*) {},
      [](void*, ucs_rcache_t*, ucs_rcache_region_t*, char* text, size_t) { *text = 0; }};
  ucs_rcache_params_t parameters{};
  parameters.region_struct_size = sizeof(ucs_rcache_region_t);
  parameters.alignment = parameters.max_alignment = 4096;
  parameters.ucm_events = UCM_EVENT_VM_UNMAPPED;
  parameters.ops = &callbacks;
  parameters.max_regions = parameters.max_size = parameters.max_unreleased = SIZE_MAX;
  ucs_rcache_t* cache = nullptr;
  Require(ucs_rcache_create(&parameters, "timer", nullptr, &cache) == UCS_OK, "UCX made no cache");
  return cache;
}

double CpuNanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

double TimeOfOne(const std::vector<char*>& messages, auto use) {
  const double start = CpuNanoseconds();
  for (char* message : messages) use(message, kMessageSize);
  return (CpuNanoseconds() - start) / messages.size();
}

double Median(std::vector<double> all) {
  std::ranges::sort(all);
  return all[all.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  Require(argc == 2, "give the number of regions");
  const size_t regions = std::stoul(argv[1]);
  // glibc's locks are cheaper in a process that has never had a second thread.
  std::thread([] {}).join();

  fauxnic::rma::Cache our_cache(OurCallbacks(), {});
  ucs_rcache_t* const ucx_cache = NewUcxCache();
  const auto use_ours = [&](char* address, size_t length) { our_cache.Get(address, length, 0); };
  const auto use_ucx = [&](char* address, size_t length) {
    ucs_rcache_region_t* region = nullptr;
    ucs_rcache_get(ucx_cache, address, length, PROT_READ, nullptr, &region);
    ucs_rcache_region_put(ucx_cache, region);
  };

  auto* const memory = static_cast<char*>(
      mmap(nullptr, regions * kRegionSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Require(memory != MAP_FAILED, "there is no room for the regions");
  for (size_t i = 0; i < regions; ++i) {
    use_ours(memory + i * kRegionSize, kRegionSize);
    use_ucx(memory + i * kRegionSize, kRegionSize);
  }
  std::mt19937_64 random(1);
  std::vector<char*> messages(kHitsPerTurn);
  for (char*& message : messages) {
    message = memory + random() % (regions * kRegionSize / kMessageSize) * kMessageSize;
  }

  std::vector<double> ours(kTurns);
  std::vector<double> ucx(kTurns);
  for (int turn = 0; turn < kTurns; ++turn) {
    ours[turn] = TimeOfOne(messages, use_ours);
    ucx[turn] = TimeOfOne(messages, use_ucx);
  }
  Require(registrations == 2 * regions, "some of the timed gets were misses");
  std::printf("%.1f %.1f\n", Median(ours), Median(ucx));
  ucs_rcache_destroy(ucx_cache);
}
