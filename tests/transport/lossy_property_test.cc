// Random operations in both directions over links that misbehave, against a reference that simply
// applies them in order.

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/random.h"
#include "tests/support/model_rig.h"
#include "tests/support/property.h"
#include "transport/psn.h"

namespace fauxnic::test {
namespace {

using Memory = std::vector<std::byte>;
// Id, status, operation, length and immediate.
using Summary = std::tuple<uint64_t, int, int, uint32_t, int64_t>;

// Each buffer starts with a window that the peer's operations contend for. The rest is handed out
// once, for local data.
constexpr uint32_t kWindow = 8192;
constexpr uint32_t kLongest = 5000;
constexpr size_t kMostOperations = 60;
constexpr size_t kBufferSize = kWindow + (kMostOperations * (kLongest + 64));

Summary Summarise(uint64_t id, const Arrival& detail) {
  return {id, static_cast<int>(detail.status), static_cast<int>(detail.operation), detail.length,
          detail.immediate ? static_cast<int64_t>(*detail.immediate) : -1};
}

std::vector<Summary> Summarise(const std::vector<TimedCompletion>& completions) {
  std::vector<Summary> summaries;
  summaries.reserve(completions.size());
  for (const Completion& one : completions) summaries.push_back(Summarise(one.id, one.detail));
  return summaries;
}

// One end: the model's, and what the reference expects of it.
struct End {
  explicit End(ModelPeer& model) : peer(model), memory(model.memory.bytes) {}

  // Fresh memory, in up to three segments with gaps between them.
  std::vector<Segment> Allocate(uint32_t length, RandomStream& random) {
    std::vector<Segment> segments;
    for (uint64_t left = 1 + random.Below(3); left > 0; --left) {
      const auto part = static_cast<uint32_t>(left == 1 ? length : random.Below(length + 1));
      segments.push_back(peer.At(unused, part));
      unused += part + 8;
      length -= part;
    }
    return segments;
  }

  Memory Gather(const std::vector<Segment>& segments) const {
    Memory data;
    for (const Segment& segment : segments) {
      const auto part = std::span(memory).subspan(segment.address, segment.length);
      data.insert(data.end(), part.begin(), part.end());
    }
    return data;
  }

  void Scatter(std::span<const std::byte> data, const std::vector<Segment>& segments) {
    for (const Segment& segment : segments) {
      std::ranges::copy(data.first(segment.length), &memory[segment.address]);
      data = data.subspan(segment.length);
    }
  }

  // Binds its window, or invalidates it. Doing either twice would be an error.
  SendRequest ToggleWindow() {
    SendRequest request;
    request.operation = std::exchange(bound, !bound) ? Operation::kInvalidate : Operation::kBind;
    request.signalled = true;
    request.remote_key = bound ? window_key ^= 1 : window_key;
    request.binding = {.length = 8, .region_key = peer.region->key()};
    sends.push_back(Summarise(peer.send_ring.posted.size(), {.operation = request.operation}));
    return request;
  }

  ModelPeer& peer;
  Memory memory;
  uint32_t window_key = peer.nic.mmu().AddWindow(peer.domain, WindowType::kType2);
  bool bound = false;
  std::vector<Summary> sends;
  std::vector<Summary> receives;
  std::vector<std::vector<Segment>> unposted_receives;
  uint64_t unused = kWindow;
  std::vector<Segment> last_fetched;
  bool read_may_be_outstanding = false;
};

SendRequest Invent(End& from, const End& to, RandomStream& random) {
  SendRequest request;
  request.operation = static_cast<Operation>(random.Below(6));
  const bool one_word = IsAtomic(request.operation) || request.operation == Operation::kAtomicWrite;
  const bool message = !AwaitsResponse(request.operation);
  request.signalled = random.Chance(0.7);
  request.fenced = random.Chance(0.1);
  request.remote_key = to.peer.region->key();
  request.length = one_word ? 8 : random.Below(random.Chance(0.5) ? 65 : kLongest);

  if (message && !from.last_fetched.empty() && random.Chance(0.2)) {
    request.segments = from.last_fetched;  // Only the fence makes this the fetched data.
    request.length = from.Gather(request.segments).size();
    request.fenced = true;
  } else {
    request.segments = from.Allocate(static_cast<uint32_t>(request.length), random);
  }
  if (Fetches(request.operation)) from.last_fetched = request.segments;
  if (message && random.Chance(0.4)) request.immediate = static_cast<uint32_t>(random.Next());
  request.remote_address = one_word ? 8 * random.Below(4) : random.Below(kWindow - request.length);
  request.swap_or_add = random.Next();
  if (random.Chance(0.5)) std::memcpy(&request.compare, &to.memory[request.remote_address], 8);

  // Without a fence, a read may see what later requests write.
  const bool changes_window = request.operation == Operation::kWrite || one_word;
  if (changes_window && from.read_may_be_outstanding) request.fenced = true;
  if (request.fenced) from.read_may_be_outstanding = false;
  if (request.operation == Operation::kRead) from.read_may_be_outstanding = true;
  return request;
}

void ApplyToReference(const SendRequest& request, End& from, End& to, RandomStream& random) {
  const auto length = static_cast<uint32_t>(request.length);
  const std::vector<Segment> remote = {to.peer.At(request.remote_address, length)};
  if (Fetches(request.operation)) from.Scatter(to.Gather(remote), request.segments);
  if (IsAtomic(request.operation)) {
    uint64_t word = 0;
    std::memcpy(&word, &to.memory[request.remote_address], 8);
    if (request.operation == Operation::kFetchAdd) {
      word += request.swap_or_add;
    } else if (word == request.compare) {
      word = request.swap_or_add;
    }
    std::memcpy(&to.memory[request.remote_address], &word, 8);
  }

  const bool send = request.operation == Operation::kSend;
  const std::vector<Segment> buffers = to.Allocate(send ? length : 0, random);
  if (!Fetches(request.operation))
    to.Scatter(from.Gather(request.segments), send ? buffers : remote);
  Arrival detail = {.operation = request.operation, .length = length};
  if (request.signalled) from.sends.push_back(Summarise(from.peer.send_ring.posted.size(), detail));
  if (send || request.immediate) {
    detail.immediate = request.immediate;
    to.receives.push_back(Summarise(to.receives.size(), detail));
    to.unposted_receives.push_back(buffers);
  }
}

void PostReceives(End& end) {
  for (const auto& segments : std::exchange(end.unposted_receives, {}))
    end.peer.PostReceive(segments);
}

Recovery Connect(End& one, End& other, Profile& profile, RandomStream& random) {
  ConnectionSettings settings = ModelRig::kDefaults;
  // After many losses a congestion control may space a read's responses by milliseconds.
  if (one.peer.nic.policies().congestion_control) settings.timeout = 14;
  settings.mtu = 256U << random.Below(5);
  settings.first_send_psn = WrapPsn(random.Chance(0.5) ? random.Next() : -random.Below(100));
  settings.max_reads_out = settings.max_reads_in = static_cast<uint8_t>(1 + random.Below(8));
  profile.recovery = random.Chance(0.5) ? Recovery::kGoBackN : Recovery::kSelectiveRepeat;
  profile.reorder_tolerance = random.Chance(0.3) ? 0 : 1U << random.Below(7);
  ModelRig::Connect(one.peer, other.peer, settings, random.Chance(0.5) ? 0 : 2);
  return profile.recovery;
}

// Each operation has a seed of its own, so that a failing list can be shrunk.
void CheckAgainstReference(uint64_t seed, const std::vector<uint64_t>& operations,
                           std::map<Recovery, QpCounters>& seen) {
  RandomStream world(seed, "world");
  constexpr std::array kSchedulers = {"timing-wheel", "token-bucket", "exact"};
  constexpr std::array kControls = {"none", "none", "none", "dcqcn", "timely", "swift", "hpcc"};
  ModelRig rig(
      {"nic.ack_every=" + std::to_string(1 << world.Below(5)),
       std::string("pacing.scheduler=") + kSchedulers[world.Below(kSchedulers.size())],
       std::string("pacing.congestion_control=") + kControls[world.Below(kControls.size())]});
  double late = 0.02;
  rig.fate_of = [&](const Packet&) {
    return PacketFate{.lost = world.Chance(0.01),
                      .duplicated = world.Chance(0.02),
                      .damaged_bit = static_cast<uint16_t>(world.Chance(0.01) ? world.Next() : 0),
                      .extra_delay = world.Chance(late) ? Time(world.Below(5'000'000)) : 0ns};
  };
  std::array ends = {End(rig.AddPeer(0, Service::kReliable, kBufferSize)),
                     End(rig.AddPeer(world.Below(2), Service::kReliable, kBufferSize))};
  for (End& end : ends) {
    Region region = end.peer.region->region();
    region.backing = world.Chance(0.2) ? Backing::kOnDemand : Backing::kPinned;
    end.peer.region->Reregister(region);
  }
  const Recovery recovery = Connect(ends[0], ends[1], rig.profile(), world);
  if (recovery == Recovery::kSelectiveRepeat && world.Chance(0.5)) late = 1;  // Packet spraying.

  for (const uint64_t operation : operations) {
    RandomStream random(operation, "operation");
    const size_t direction = random.Below(2);
    End& from = ends[direction];
    End& to = ends[1 - direction];
    while (random.Chance(0.15)) from.peer.Post(from.ToggleWindow());
    const SendRequest request = Invent(from, to, random);
    ApplyToReference(request, from, to, random);
    from.peer.Post(request);
    if (random.Chance(0.1)) from.peer.Post(from.ToggleWindow());
    if (random.Chance(0.3)) rig.RunFor(Time(random.Below(20'000'000)));
    if (random.Chance(0.7)) PostReceives(to);
  }
  for (End& end : ends) PostReceives(end);
  rig.RunToRest();

  for (const End& end : ends) {
    RC_ASSERT(Summarise(end.peer.completed.sends) == end.sends);
    RC_ASSERT(Summarise(end.peer.completed.receives) == end.receives);
    RC_ASSERT(std::ranges::equal(end.peer.memory.bytes, end.memory));
    for (const auto counter :
         {&QpCounters::timeouts, &QpCounters::naks_sent, &QpCounters::implied_naks,
          &QpCounters::rnr_naks_sent, &QpCounters::duplicate_requests}) {
      seen[recovery].*counter += end.peer.counters().*counter;
    }
  }
}

TEST(LossyProperty, MemoryAndCompletionsEqualTheReferences) {
  std::map<Recovery, QpCounters> seen;
  EXPECT_TRUE(AlwaysHolds([&] {
    const uint64_t seed = *AnySeed();
    const auto operations =
        *rc::gen::resize(kMostOperations, rc::gen::container<std::vector<uint64_t>>(AnySeed()));
    CheckAgainstReference(seed, operations, seen);
  }));
  // Every way of recovering was needed.
  for (const Recovery recovery : {Recovery::kGoBackN, Recovery::kSelectiveRepeat}) {
    EXPECT_GT(seen[recovery].timeouts, 0);
    EXPECT_GT(seen[recovery].naks_sent, 0);
    EXPECT_GT(seen[recovery].implied_naks, 0);
    EXPECT_GT(seen[recovery].rnr_naks_sent, 0);
    EXPECT_GT(seen[recovery].duplicate_requests, 0);
  }
}

}  // namespace
}  // namespace fauxnic::test
