#include "verbs_shim/hook/readable.h"

#include <sys/mman.h>

#include <cerrno>

#include <gtest/gtest.h>

#include "tests/support/pages.h"
#include "verbs_shim/hook/valgrind.h"

namespace fauxnic::test {
namespace {

TEST(IsReadable, TellsMappedPagesFromProtectedAndUnmappedOnes) {
  const Mapping pages = NewPages(4);
  const auto start = reinterpret_cast<uint64_t>(pages.get());
  mprotect(pages.get() + (2 * kPageSize), kPageSize, PROT_NONE);
  munmap(pages.get() + (3 * kPageSize), kPageSize);
  errno = 0;
  EXPECT_TRUE(IsReadable(start + 1, 1));
  EXPECT_TRUE(IsReadable(start + 1, (2 * kPageSize) - 1));
  EXPECT_FALSE(IsReadable(start + 1, 2 * kPageSize));
  EXPECT_FALSE(IsReadable(start + (2 * kPageSize), 1));
  EXPECT_FALSE(IsReadable(start + (3 * kPageSize), 1));
  EXPECT_FALSE(IsReadable(0, 1));
  EXPECT_EQ(IsSurelyReadable(start + kPageSize - 8, 8), !valgrind::IsRunning());
  EXPECT_FALSE(IsSurelyReadable(start + (2 * kPageSize) - 8, 9));
  EXPECT_FALSE(IsSurelyReadable(start + (2 * kPageSize), 1));
  EXPECT_EQ(errno, 0);
}

}  // namespace
}  // namespace fauxnic::test
