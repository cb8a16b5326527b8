// The endpoint, and the cache with a device under it. They hold on any device.

#include <algorithm>
#include <chrono>
#include <cstring>
#include <stdexcept>
#include <system_error>
#include <vector>

#include <fauxnic/rma_cache.h>
#include <fauxnic/rma_endpoint.h>

#include "tests/support/verbs_fixture.h"
#include "tests/verbs_shim/rma/pages.h"

namespace fauxnic::rma {
namespace {

using namespace std::chrono_literals;
using Bytes = std::vector<uint8_t>;
using Kind = Completion::Kind;

constexpr uint32_t kDepth = 4;
constexpr size_t kPages = 16;
constexpr uint64_t kData = 0xfedcba9876543210;

// A host with an endpoint, and memory that starts as a pattern of its own.
struct Side {
  explicit Side(int host) : context(test::Own(test::OpenDevice(host))) {
    std::ranges::copy(test::Pattern(kPages * kPage, host), pages[0]);
  }

  // The region stays cached, so its keys stay valid. Each page has its own.
  Region At(size_t page, size_t length, int access = kReadOnly | kWritable) {
    return cache.Get(pages[page], length, access);
  }
  LocalSegment Local(size_t page, size_t length) { return At(page, length).local(); }
  RemoteSegment Remote(size_t page, size_t length) { return At(page, length).remote(); }
  Bytes Content(size_t page, size_t length) const { return {pages[page], pages[page] + length}; }

  std::optional<Completion> PollFor(std::chrono::milliseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    do {
      if (const auto completion = endpoint.Poll()) return completion;
    } while (std::chrono::steady_clock::now() < deadline);
    return std::nullopt;
  }
  Completion Next() { return PollFor(10s).value(); }
  bool IsQuiet() { return !PollFor(50ms); }

  Pages pages{kPages};
  test::Owned<ibv_context> context;
  test::Owned<ibv_pd> pd = test::Own(ibv_alloc_pd(context.get()));
  Cache cache{pd.get()};
  Endpoint endpoint{pd.get(), {.depth = kDepth}};
};

void Posted(Outcome outcome) { EXPECT_EQ(outcome, Outcome::kPosted); }

void ExpectSuccess(const Completion& completion, Kind kind, uint64_t context, size_t length) {
  EXPECT_EQ(completion.status, IBV_WC_SUCCESS);
  EXPECT_EQ(completion.kind, kind);
  EXPECT_EQ(completion.context, context);
  EXPECT_EQ(completion.length, length);
}

class RmaEndpoint : public test::VerbsTest {
 protected:
  RmaEndpoint() { rma::Connect(client.endpoint, server.endpoint); }

  // From a page of the client to the same page of the server.
  Outcome Write(size_t page, size_t length, const Request& request = {}) {
    return client.endpoint.Write(client.Local(page, length), server.Remote(page, length), request);
  }

  // Leaves the server no room for another remote completion.
  void FillTheServer() {
    for (uint32_t i = 0; i < kDepth; ++i) {
      Posted(Write(0, 1, {.data = i}));
      client.Next();
    }
  }

  Side client{0};
  Side server{1};
};

class RmaSegments : public RmaEndpoint {
 protected:
  // Each segment is at the start of a page.
  void Cut(const std::vector<size_t>& here, const std::vector<size_t>& there) {
    local.clear();
    remote.clear();
    for (const size_t length : here) local.push_back(client.Local(local.size(), length));
    for (const size_t length : there) remote.push_back(server.Remote(remote.size(), length));
  }

  template <typename Segment>
  static Bytes Joined(const Side& side, const std::vector<Segment>& segments) {
    Bytes bytes;
    for (size_t page = 0; page < segments.size(); ++page) {
      bytes.insert(bytes.end(), side.pages[page], side.pages[page] + segments[page].length);
    }
    return bytes;
  }

  // Every count on each side, with cuts that coincide and cuts that don't.
  const std::vector<std::vector<size_t>> cuts = {
      {4000}, {1, 3999}, {1500, 1500, 1000}, {1, 1499, 2499, 1}};
  std::vector<LocalSegment> local;
  std::vector<RemoteSegment> remote;
  uint8_t mark = 0;
};

TEST_F(RmaSegments, WritesAndReadsPairUpAnyCutsWithTheirOwnKeys) {
  for (const auto& here : cuts) {
    for (const auto& there : cuts) {
      Cut(here, there);
      std::ranges::copy(test::Pattern(kMaxSegments * kPage, ++mark + 1), client.pages[0]);
      const Bytes written = Joined(client, local);
      Posted(client.endpoint.Write(local, remote, {1, Level::kCommit, kData}));
      ExpectSuccess(client.Next(), Kind::kWrite, 1, 4000);
      ExpectSuccess(server.Next(), Kind::kRemoteWrite, 0, 4000);
      EXPECT_EQ(Joined(server, remote), written);

      std::memset(client.pages[0], 0, kMaxSegments * kPage);
      Posted(client.endpoint.Read(local, remote, {.context = 2}));
      ExpectSuccess(client.Next(), Kind::kRead, 2, 4000);
      EXPECT_EQ(Joined(client, local), written);
    }
  }
  EXPECT_NE(local[0].key, local[3].key);
  EXPECT_NE(remote[0].key, remote[3].key);
}

TEST_F(RmaEndpoint, EmptySegmentsAreSkippedAndAnEmptyWriteCompletes) {
  Posted(client.endpoint.Write({{}, client.Local(0, 8), {}}, {{}, server.Remote(0, 8), {}},
                               {.level = Level::kCommit}));
  ExpectSuccess(client.Next(), Kind::kWrite, 0, 8);
  EXPECT_EQ(server.Content(0, 8), client.Content(0, 8));

  Posted(client.endpoint.Write({}, {}, {.level = Level::kCommit, .data = kData}));
  ExpectSuccess(client.Next(), Kind::kWrite, 0, 0);
  EXPECT_EQ(server.Next().data, kData);
}

TEST_F(RmaEndpoint, InjectCopiesAtOnceAndHasNoCompletion) {
  // Holds the queue up, so that the NIC comes to the inject long after the call.
  FillTheServer();
  Posted(Write(0, 1, {.level = Level::kNone, .data = 0}));

  const Bytes original = test::Pattern(kMaxInjectBytes, 7);
  Bytes unregistered = original;
  Posted(client.endpoint.Inject(unregistered.data(), server.Remote(1, kMaxInjectBytes), kData));
  std::ranges::fill(unregistered, 0);
  while (server.Next().data != kData) continue;
  EXPECT_EQ(server.Content(1, kMaxInjectBytes), original);
  EXPECT_TRUE(client.IsQuiet());
}

TEST_F(RmaEndpoint, RemoteDataHas64BitsAndComesAfterTheBytes) {
  Posted(Write(0, 8));
  Posted(Write(1, 15 * kPage, {.data = kData}));
  const Completion completion = server.Next();
  EXPECT_EQ(server.Content(1, 15 * kPage), client.Content(1, 15 * kPage));
  ExpectSuccess(completion, Kind::kRemoteWrite, 0, 15 * kPage);
  EXPECT_EQ(completion.data, kData);
  EXPECT_TRUE(server.IsQuiet());
}

TEST_F(RmaEndpoint, OnlySelectedOperationsComplete) {
  Posted(Write(0, 8, {1, Level::kNone}));
  Posted(Write(1, 8, {2, Level::kTransmit}));
  Posted(client.endpoint.Read(client.Local(2, 8), server.Remote(2, 8), {3, Level::kNone}));
  Posted(Write(3, 8, {4}));
  EXPECT_EQ(client.Next().context, 2U);
  EXPECT_EQ(client.Next().context, 4U);
  for (size_t page = 0; page < 4; ++page)
    EXPECT_EQ(server.Content(page, 8), client.Content(page, 8));
  EXPECT_TRUE(client.IsQuiet());
}

TEST_F(RmaEndpoint, AnEndlessRunWithoutCompletionsNeverJams) {
  const RemoteSegment target = server.Remote(0, sizeof(uint64_t));
  uint64_t sent = 0;
  for (uint64_t received = 0; received < 100;) {
    if (client.endpoint.Inject(&sent, target, sent) == Outcome::kPosted) ++sent;
    ASSERT_FALSE(client.endpoint.Poll());
    if (const auto completion = server.endpoint.Poll()) {
      ASSERT_EQ(completion->data, received++);
    }
  }
}

TEST_F(RmaEndpoint, TransmitDoesntWaitForTheTargetToTakeTheRemoteData) {
  FillTheServer();
  Posted(Write(1, 8, {1, Level::kTransmit, kData}));
  ExpectSuccess(client.Next(), Kind::kWrite, 1, 8);
  for (uint32_t i = 0; i < kDepth; ++i) EXPECT_EQ(server.Next().data, i);
  EXPECT_EQ(server.Next().data, kData);
  EXPECT_TRUE(client.IsQuiet());
}

TEST_F(RmaEndpoint, DeliveryWaitsForIt) {
  FillTheServer();
  Posted(Write(1, 8, {1, Level::kDelivery, kData}));
  EXPECT_TRUE(client.IsQuiet());
  server.Next();
  ExpectSuccess(client.Next(), Kind::kWrite, 1, 8);
}

TEST_F(RmaEndpoint, OnlyCommitReadsFromTheTarget) {
  const RemoteSegment unreadable = server.At(0, 8, kWritable).remote();
  for (const Level level : {Level::kTransmit, Level::kDelivery, Level::kCommit}) {
    Posted(client.endpoint.Write(client.Local(0, 8), unreadable, {.level = level}));
    EXPECT_EQ(client.Next().status,
              level == Level::kCommit ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
  }
}

TEST_F(RmaEndpoint, AFullQueueSaysTryAgainAndDoesNothing) {
  const LocalSegment byte = client.Local(0, 1);
  const RemoteSegment target = server.Remote(0, 1);
  // The most work requests that an operation can take.
  for (uint32_t i = 0; i < kDepth; ++i) {
    Posted(client.endpoint.Write({byte, byte, byte, byte}, {target, target, target, target},
                                 {i, Level::kCommit, i}));
  }
  const Bytes here = client.Content(1, 8);
  const Bytes there = server.Content(1, 8);
  EXPECT_EQ(Write(1, 8, {.data = kData}), Outcome::kTryAgain);
  EXPECT_EQ(client.endpoint.Read(client.Local(1, 8), server.Remote(1, 8)), Outcome::kTryAgain);
  EXPECT_EQ(client.endpoint.Inject(here.data(), server.Remote(1, 8), kData), Outcome::kTryAgain);

  for (uint32_t i = 0; i < kDepth; ++i) {
    EXPECT_EQ(client.Next().context, i);
    EXPECT_EQ(server.Next().data, i);
  }
  EXPECT_TRUE(client.IsQuiet() && server.IsQuiet());
  EXPECT_EQ(client.Content(1, 8), here);
  EXPECT_EQ(server.Content(1, 8), there);
  Posted(Write(1, 8));
}

TEST_F(RmaEndpoint, EachFailedOperationCompletesOnceEvenIfUnselected) {
  const LocalSegment source = client.Local(1, 16);
  const RemoteSegment good = server.Remote(1, 8);
  const RemoteSegment read_only = server.At(2, 8, kReadOnly).remote();
  Posted(Write(0, 8, {1, Level::kNone}));
  Posted(client.endpoint.Write(source, {read_only, good}, {2, Level::kNone, kData}));
  Posted(client.endpoint.Write(source, {good, good}, {3, Level::kTransmit, kData}));

  const Completion failed = client.Next();
  EXPECT_EQ(failed.context, 2U);
  EXPECT_EQ(failed.status, IBV_WC_REM_ACCESS_ERR);
  const Completion flushed = client.Next();
  EXPECT_EQ(flushed.context, 3U);
  EXPECT_EQ(flushed.status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_TRUE(client.IsQuiet() && server.IsQuiet());
}

TEST_F(RmaEndpoint, RefusesBadOperationsAndCarriesOn) {
  Endpoint& endpoint = client.endpoint;
  const LocalSegment here = client.Local(0, 1);
  const RemoteSegment there = server.Remote(0, 1);
  EXPECT_THROW((void)endpoint.Write(std::vector(5, here), server.Remote(0, 5)),
               std::invalid_argument);
  EXPECT_THROW((void)endpoint.Read(client.Local(0, 5), std::vector(5, there)),
               std::invalid_argument);
  EXPECT_THROW((void)endpoint.Write({here, here}, there), std::invalid_argument);
  EXPECT_THROW((void)endpoint.Write({{here.address, 1UL << 32}}, {{there.address, 1UL << 32}}),
               std::invalid_argument);
  EXPECT_THROW((void)endpoint.Write(here, there, {.level = Level{9}}), std::invalid_argument);
  EXPECT_THROW((void)endpoint.Read(here, there, {.data = 1}), std::invalid_argument);
  EXPECT_THROW((void)endpoint.Inject(here.address, server.Remote(0, 65)), std::invalid_argument);
  EXPECT_THROW((void)endpoint.Inject(nullptr, there), std::invalid_argument);
  Posted(Write(0, 1, {.context = 1}));
  ExpectSuccess(client.Next(), Kind::kWrite, 1, 1);
}

TEST_F(RmaEndpoint, RefusesBadOptionsAndCallsOutOfOrder) {
  ibv_pd* const pd = client.pd.get();
  EXPECT_THROW(Endpoint(nullptr), std::invalid_argument);
  for (const Endpoint::Options& options :
       {Endpoint::Options{.depth = 0}, {.depth = UINT32_MAX}, {.port = 9}, {.gid_index = 200}}) {
    EXPECT_THROW(Endpoint(pd, options), std::invalid_argument);
  }
  Endpoint lonely(pd);
  EXPECT_THROW(lonely.Connect({}), std::invalid_argument);
  EXPECT_THROW((void)lonely.Write({}, {}), std::logic_error);
  EXPECT_THROW(client.endpoint.Connect(lonely.address()), std::logic_error);
}

using RmaCacheOnADevice = RmaEndpoint;

// Where pages are pinned, a stale key would send the bytes to the old ones.
TEST_F(RmaCacheOnADevice, AWriteReachesThePagesThatReplacedCachedOnes) {
  server.Remote(0, 8);
  Map(1, server.pages[0]);
  Posted(Write(0, 8, {.level = Level::kCommit}));
  ExpectSuccess(client.Next(), Kind::kWrite, 0, 8);
  EXPECT_EQ(server.Content(0, 8), client.Content(0, 8));
  EXPECT_EQ(server.cache.counters().unmaps, 1U);
}

TEST_F(RmaCacheOnADevice, AnInvalidatedKeyWorksUntilItsRelease) {
  Region region = server.At(0, 8);
  const RemoteSegment target = region.remote();
  region.Invalidate();
  Posted(client.endpoint.Write(client.Local(0, 8), target));
  EXPECT_EQ(client.Next().status, IBV_WC_SUCCESS);
  region.Release();
  Posted(client.endpoint.Write(client.Local(0, 8), target));
  EXPECT_EQ(client.Next().status, IBV_WC_REM_ACCESS_ERR);
}

TEST_F(RmaCacheOnADevice, AReadOnlyPageRegistersOnlyForReading) {
  ASSERT_EQ(mprotect(server.pages[0], kPage, PROT_READ), 0);
  EXPECT_THROW(server.At(0, 2 * kPage, kWritable), std::system_error);
  EXPECT_EQ(server.cache.counters().regions, 0U);
  server.At(1, kPage, kWritable);
  const Region region = server.At(0, 2 * kPage, kReadOnly);
  Posted(client.endpoint.Read(client.Local(0, 2 * kPage), region.remote()));
  ExpectSuccess(client.Next(), Kind::kRead, 0, 2 * kPage);
}

}  // namespace
}  // namespace fauxnic::rma
