// The fabric's copies, here within the test's own memory.

#include "verbs_shim/driver/vectored_copy.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <vector>

#include <gtest/gtest.h>

#include "core/random.h"
#include "tests/support/pages.h"

namespace fauxnic::driver {
namespace {

// Batches of every size, with pieces that touch, overlap, lie close together or far apart. The page
// after the memory is protected, and in some batches a piece reaches it.
class VectoredCopy : public ::testing::Test {
 protected:
  static constexpr size_t kSize = 1 << 20;
  static constexpr size_t kPage = 4096;
  static constexpr int kBatches = 200;

  void SetUp() override {
    if (ReadInOneCall(getpid(), canary(), {}) < 0 && (errno == EPERM || errno == ENOSYS)) {
      GTEST_SKIP() << "process_vm_readv is refused here";
    }
    mprotect(mapping_.get() + kSize, kPage, PROT_NONE);
    Scramble(memory());
  }

  // Returns how many come before the first that faults.
  ssize_t DrawBatch() {
    const uint64_t longest = uint64_t{4} << random_.Below(11);
    const uint64_t furthest = uint64_t{1} << random_.Below(13);
    transfers.clear();
    uint64_t offset = 0;
    std::span<std::byte> room = buffers_;
    for (uint64_t left = random_.Below(kTransfersPerCall + 1); left > 0; --left) {
      const std::span<std::byte> buffer = room.first(random_.Below(longest + 1));
      room = room.subspan(buffer.size() + random_.Below(2));
      Scramble(buffer);
      offset = random_.Chance(0.05) || offset >= kSize ? random_.Below(kSize)
                                                       : offset + random_.Below(furthest);
      transfers.push_back({.address = AddressOf(mapping_.get()) + std::min(offset, kSize),
                           .bytes = buffer,
                           .ends_message = random_.Chance(0.5)});
      offset += buffer.size();
    }
    return std::ranges::find_if(transfers,
                                [this](const Transfer& transfer) {
                                  return OffsetOf(transfer) + transfer.bytes.size() > kSize;
                                }) -
           transfers.begin();
  }

  static uint64_t AddressOf(const void* place) { return reinterpret_cast<uint64_t>(place); }
  uint64_t canary() const { return AddressOf(&canary_); }
  uint64_t protected_page() const { return AddressOf(mapping_.get()) + kSize; }
  std::span<std::byte> memory() const { return {mapping_.get(), kSize}; }
  size_t OffsetOf(const Transfer& transfer) const {
    return transfer.address - AddressOf(mapping_.get());
  }

  std::vector<Transfer> transfers;

 private:
  void Scramble(std::span<std::byte> bytes) {
    uint64_t state = random_.Below(UINT64_MAX);
    for (std::byte& byte : bytes)
      byte = static_cast<std::byte>((state = (state * 69069) + 1) >> 24);
  }

  RandomStream random_{1, "test"};
  uint64_t canary_ = 0;
  Mapping mapping_ = test::NewPages((kSize / kPage) + 1);
  std::vector<std::byte> buffers_ = std::vector<std::byte>(kTransfersPerCall * (kPage + 1));
};

TEST_F(VectoredCopy, ReadsEachPieceUpToTheFirstThatFaults) {
  int faults = 0;
  for (int batch = 0; batch < kBatches; ++batch) {
    const ssize_t whole = DrawBatch();
    faults += whole < std::ssize(transfers) ? 1 : 0;
    ASSERT_EQ(ReadInOneCall(getpid(), canary(), transfers), whole) << batch;
    for (const Transfer& transfer : std::span(transfers).first(whole)) {
      ASSERT_TRUE(std::ranges::equal(transfer.bytes,
                                     memory().subspan(OffsetOf(transfer), transfer.bytes.size())))
          << batch;
    }
  }
  EXPECT_GT(faults, 0);
}

TEST_F(VectoredCopy, WritesEachPieceInOrderAndNothingBetweenThem) {
  std::vector<std::byte> expected(memory().begin(), memory().end());
  for (int batch = 0; batch < kBatches; ++batch) {
    const ssize_t whole = DrawBatch();
    // Of the piece that faults, what comes before the protected page is written.
    for (const Transfer& transfer :
         std::span(transfers).first(std::min(whole + 1, std::ssize(transfers)))) {
      const size_t offset = OffsetOf(transfer);
      std::copy_n(transfer.bytes.data(), std::min(transfer.bytes.size(), kSize - offset),
                  expected.data() + offset);
    }
    ASSERT_EQ(WriteInOneCall(getpid(), canary(), transfers), whole) << batch;
    ASSERT_EQ(std::memcmp(memory().data(), expected.data(), kSize), 0) << batch;
  }
}

TEST_F(VectoredCopy, NothingMovesWithoutTheCanary) {
  std::array<std::byte, 8> bytes{};
  const std::array batch = {Transfer{.address = AddressOf(memory().data()), .bytes = bytes}};
  std::ranges::fill(memory().first(bytes.size()), std::byte{7});
  EXPECT_EQ(ReadInOneCall(getpid(), protected_page(), batch), -1);
  EXPECT_EQ(WriteInOneCall(getpid(), protected_page(), batch), -1);
  EXPECT_EQ(bytes[0], std::byte{0});
  EXPECT_EQ(memory()[0], std::byte{7});
}

}  // namespace
}  // namespace fauxnic::driver
