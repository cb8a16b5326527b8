#include "sim/cli/huge_pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <initializer_list>

namespace fauxnic {

void AskForHugePages() {
  constexpr int kRoom = 1 << 30;
  constexpr uintptr_t kPage = 4096;
  // Under `ulimit -v` or `-d`, the unused room would count, and could fail the next allocation.
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return;
  }
  const auto start = reinterpret_cast<uintptr_t>(sbrk(0)) / kPage * kPage;
  mallopt(M_TOP_PAD, kRoom);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  void* volatile const growth = std::malloc(1 << 20);
  std::free(growth);
  madvise(reinterpret_cast<void*>(start), reinterpret_cast<uintptr_t>(sbrk(0)) - start,
          MADV_HUGEPAGE);
}

}  // namespace fauxnic
