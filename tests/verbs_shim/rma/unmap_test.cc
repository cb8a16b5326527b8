#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <latch>
#include <thread>
#include <utility>
#include <vector>

#include "tests/verbs_shim/rma/cache_fixture.h"

namespace fauxnic::rma {
namespace {

class RmaUnmap : public CacheFixture {
 protected:
  RmaUnmap() { Use({.alignment = 1}); }

  // Whether a cached region for the page at `address` goes when `action` runs.
  bool Drops(const void* address, const std::function<void()>& action) {
    const uint32_t key = KeyOf(cache->Get(address, 1, kReadOnly));
    EXPECT_TRUE(device.Has(key));
    action();
    cache->counters();
    return !device.Has(key);
  }

  // Frees a run of small blocks, which glibc keeps in a heap that it then trims.
  void ExpectTrimmingToBeNoticed() {
    mallopt(M_TRIM_THRESHOLD, 1 << 20);  // Otherwise it depends on what was freed before.
    std::vector<void*> blocks(64);
    for (void*& block : blocks) block = std::calloc(1, 16 * kPage);
    // Leaves room for the cache's own records, which would otherwise sit on top of the heap.
    std::free(std::exchange(blocks.front(), nullptr));
    EXPECT_TRUE(Drops(blocks.back(), [&] {
      for (void* block : blocks) std::free(block);
    }));
  }
};

TEST_F(RmaUnmap, ARegionLeavesLookupAtOnceButLastsUntilItsRelease) {
  Region region = Get(0, 3);
  const uint32_t key = KeyOf(region);
  munmap(pages[2], kPage);
  EXPECT_NE(KeyOf(Get(0)), key);
  EXPECT_TRUE(device.Has(key));
  Map(1, pages[2]);
  region.Release();
  EXPECT_FALSE(device.Has(key));
}

TEST_F(RmaUnmap, TheReleaseItselfNotices) {
  Region region = Get(0);
  const uint32_t key = KeyOf(region);
  Map(1, pages[0]);
  region.Release();
  EXPECT_FALSE(device.Has(key));
}

TEST_F(RmaUnmap, EveryCacheNotices) {
  Cache other(device.callbacks(), {});
  other.Get(pages[0], 1, 0);
  EXPECT_TRUE(Drops(pages[0], [&] { Map(1, pages[0]); }));
  EXPECT_EQ(other.counters().unmaps, 1U);
}

TEST_F(RmaUnmap, WhatKeepsThePagesKeepsTheRegion) {
  EXPECT_FALSE(Drops(pages[1], [&] {
    Map(1, pages[0]);
    Map(1, pages[2]);
    madvise(pages[1], kPage, MADV_WILLNEED);
    munmap(mmap(pages[1], kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kPage);
  }));
}

TEST_F(RmaUnmap, Madvise) {
  for (const int advice : {MADV_DONTNEED, MADV_FREE, MADV_REMOVE}) {
    EXPECT_TRUE(Drops(pages[1] - 1, [&] { madvise(pages[0], 1, advice); })) << advice;
  }
}

TEST_F(RmaUnmap, MremapAtItsSourceAndItsTarget) {
  const auto move = [&] {
    EXPECT_EQ(mremap(pages[0], kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, pages[1]), pages[1]);
    Map(1, pages[0]);
  };
  EXPECT_TRUE(Drops(pages[1], move));
  EXPECT_TRUE(Drops(pages[3], [&] { mremap(pages[2], 2 * kPage, kPage, 0); }));
}

TEST_F(RmaUnmap, TheSyscallFunction) {
  EXPECT_TRUE(Drops(pages[0], [&] { syscall(SYS_madvise, pages[0], kPage, MADV_DONTNEED); }));
}

TEST_F(RmaUnmap, SharedMemorySegments) {
  const int id = shmget(IPC_PRIVATE, 2 * kPage, 0600);
  ASSERT_GE(id, 0);
  EXPECT_TRUE(Drops(pages[1], [&] { EXPECT_EQ(shmat(id, pages[0], SHM_REMAP), pages[0]); }));
  shmctl(id, IPC_RMID, nullptr);
  EXPECT_TRUE(Drops(pages[1], [&] { shmdt(pages[0]); }));
}

TEST_F(RmaUnmap, ClosingALibrary) {
  void* const library = dlopen("libBrokenLocale.so.1", RTLD_NOW);
  ASSERT_NE(library, nullptr);
  EXPECT_TRUE(Drops(dlsym(library, "__ctype_get_mb_cur_max"), [&] { dlclose(library); }));
}

TEST_F(RmaUnmap, FreeAndReallocOfABlockWithItsOwnMapping) {
  constexpr size_t kSize = 40 << 20;  // Above any threshold that glibc chooses.
  void* block = std::malloc(kSize);
  void* larger = nullptr;
  EXPECT_TRUE(Drops(block, [&] { larger = std::realloc(block, kSize + (1 << 20)); }));
  EXPECT_TRUE(Drops(larger, [&] { std::free(larger); }));
}

TEST_F(RmaUnmap, FreeThatTrimsTheMainHeap) { ExpectTrimmingToBeNoticed(); }

TEST_F(RmaUnmap, FreeThatTrimsAThreadsHeap) {
  std::thread([&] { ExpectTrimmingToBeNoticed(); }).join();
}

TEST_F(RmaUnmap, OneIsNotLostAmongMoreThanTheLogHolds) {
  EXPECT_TRUE(Drops(pages[0], [&] {
    Map(1, pages[0]);
    for (int i = 0; i < 20'000; ++i) madvise(pages[1], kPage, MADV_DONTNEED);
  }));
  EXPECT_FALSE(Drops(pages[0], [&] { Map(1, pages[1]); }));
}

// The watch starts once in a process, so each of these takes a new one.
class RmaUnmapDeathTest : public testing::Test {
 protected:
  RmaUnmapDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  // Exits with the number of registrations for two gets, an unmapping and a third get.
  [[noreturn]] static void CountRegistrations(void (*before_the_cache)(), void (*after)()) {
    FakeDevice device;
    const Pages pages(1);
    if (before_the_cache != nullptr) before_the_cache();
    Cache cache(device.callbacks(), {});
    if (after != nullptr) after();
    cache.Get(pages[0], 1, 0);
    cache.Get(pages[0], 1, 0);
    munmap(pages[0], kPage);
    if (mmap(pages[0], kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != pages[0])
      std::abort();
    cache.Get(pages[0], 1, 0);
    const uint64_t count = cache.counters().registrations;
    if (cache.reuses_regions() != (count < 3)) std::abort();
    _exit(static_cast<int>(count));
  }

  // Fails the system call whenever its third argument has all of these bits.
  static void Forbid(uint32_t call, uint32_t bits) {
    sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                           BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 4),
                           BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                           BPF_STMT(BPF_ALU | BPF_AND, bits),
                           BPF_JUMP(BPF_JMP | BPF_JEQ, bits, 0, 1),
                           BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
                           BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    const sock_fprog filter = {std::size(steps), steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) std::abort();
  }
};

TEST_F(RmaUnmapDeathTest, NothingIsReusedWhereCodeCantBePatched) {
  EXPECT_EXIT(CountRegistrations([] { Forbid(SYS_mprotect, PROT_EXEC); }, nullptr),
              testing::ExitedWithCode(3), "");
}

TEST_F(RmaUnmapDeathTest, NothingIsReusedOnceAnotherLibraryPatchesLibc) {
  const auto open_libcs_code = [] {
    auto* const code = static_cast<uint8_t*>(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"));
    mprotect(code - reinterpret_cast<uintptr_t>(code) % kPage, kPage,
             PROT_READ | PROT_WRITE | PROT_EXEC);
  };
  EXPECT_EXIT(CountRegistrations(nullptr, open_libcs_code), testing::ExitedWithCode(3), "");
}

TEST_F(RmaUnmapDeathTest, ThreadsCanRunTheCodeWhileItIsPatched) {
  const auto start_threads = [] {
    static std::latch running(4);
    for (int i = 0; i < 4; ++i) {
      std::thread([] {
        running.count_down();
        while (madvise(nullptr, 0, MADV_NORMAL) == 0 && syscall(SYS_getpid) == getpid()) continue;
        std::abort();
      }).detach();
    }
    running.wait();
  };
  EXPECT_EXIT(CountRegistrations(start_threads, nullptr), testing::ExitedWithCode(2), "");
}

TEST_F(RmaUnmapDeathTest, UserfaultfdIsNotNeeded) {
  EXPECT_EXIT(CountRegistrations([] { Forbid(SYS_userfaultfd, 0); }, nullptr),
              testing::ExitedWithCode(2), "");
}

}  // namespace
}  // namespace fauxnic::rma
