// However the network misbehaves, each request of any jetty takes effect exactly once, and in the
// order that it asks for.

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/random.h"
#include "tests/support/jetty_rig.h"
#include "tests/support/property.h"

namespace fauxnic::test {
namespace {

// Each request has a slot of its own in every buffer. The first holds the atomics' counter.
constexpr uint32_t kSlotSize = 6 * JettyRig::kMtu;
constexpr uint32_t kRequests = 40;
constexpr uint32_t kFirstReceiveSlot = kRequests + 1;

class Crowd {
 public:
  explicit Crowd(uint64_t seed) : random_(seed, "crowd"), rig_(Settings()) {
    rig_.sending.timeout = 5s;
    for (HostId i = 0; i < 5; ++i) {
      rig_.sending.assurance = random_.Chance(0.3) ? Assurance::kInOrder : Assurance::kReliable;
      rig_.sending.completes_in_order = random_.Chance(0.5);
      rig_.sending.priority = random_.Below(2);
      peers_.push_back(&rig_.AddJetty(i % 3, size_t{2} * kFirstReceiveSlot * kSlotSize));
      counters_.push_back(peers_.back()->Word(0));
    }
    const double trouble = std::array{0.0, 0.01, 0.08}[random_.Below(3)];
    rig_.fate_of = [this, trouble](const Packet& /*packet*/) {
      return PacketFate{.lost = random_.Chance(trouble),
                        .duplicated = random_.Chance(trouble),
                        .extra_delay = 1us * (random_.Chance(trouble) ? random_.Below(300) : 0)};
    };
  }

  // Receives come late, so that some sends find none.
  void Run() {
    for (uint32_t slot = 1; slot <= kRequests; ++slot) {
      Post(slot);
      if (random_.Chance(0.3)) rig_.RunFor(1us * random_.Below(30));
      if (random_.Chance(0.2)) PostReceives();
    }
    PostReceives();
    rig_.RunToRest();
  }

  void Check() {
    for (JettyPeer* peer : peers_) {
      RC_ASSERT(peer->SendStatuses() ==
                std::vector(peer->send_ring.posted.size(), WorkStatus::kSuccess));
      RC_ASSERT(peer->completed.receives.size() == peer->receive_ring.posted.size());
      RC_ASSERT(!peer->jetty->settings().completes_in_order ||
                std::ranges::is_sorted(peer->SendOrder()));
    }
    for (size_t i = 0; i < peers_.size(); ++i) RC_ASSERT(peers_[i]->Word(0) == counters_[i]);
    for (const Posted& posted : posted_) CheckBytes(posted);
    for (const Posted& later : posted_) {
      for (const Posted& earlier : std::span(posted_.data(), &later)) CheckOrder(earlier, later);
    }
  }

 private:
  struct Posted {
    JettyPeer* from;
    JettyPeer* to;
    SendRequest request;
    std::vector<std::byte> bytes;
  };

  std::vector<std::string> Settings() {
    return {"network.hosts=3",
            absl::StrCat("nic.channel.window=", std::array{1, 5, 4096}[random_.Below(3)]),
            absl::StrCat("nic.channel.reorder_tolerance=", random_.Chance(0.5) ? 64 : 0),
            absl::StrCat("nic.ack_every=", random_.Chance(0.5) ? 16 : 1),
            absl::StrCat("nic.profile=", random_.Chance(0.7) ? "generic" : "ideal"),
            absl::StrCat("pacing.congestion_control=",
                         std::array{"none", "none", "swift", "hpcc", "dcqcn"}[random_.Below(5)])};
  }

  void Post(uint32_t slot) {
    JettyPeer& from = *peers_[random_.Below(peers_.size())];
    const size_t target = random_.Below(peers_.size());
    JettyPeer& to = *peers_[target];
    const Operation operation =
        std::array{Operation::kSend, Operation::kSend, Operation::kWrite, Operation::kRead,
                   Operation::kFetchAdd}[random_.Below(5)];
    const uint32_t length = IsAtomic(operation) ? kAtomicSize : random_.Below(kSlotSize + 1);
    const uint64_t offset = uint64_t{slot} * kSlotSize;
    SendRequest request = from.Request(operation, to, length, offset);
    request.placing = static_cast<Placing>(random_.Below(3));
    if (operation == Operation::kSend || (operation == Operation::kWrite && random_.Chance(0.4))) {
      request.immediate = slot;
      owed_receives_.push_back(&to);
    }
    if (IsAtomic(operation)) {
      request.remote_address = 0;
      counters_[target] += request.swap_or_add = random_.Next();
    }
    from.Post(request);
    posted_.push_back({&from, &to, from.send_ring.posted.back(),
                       (operation == Operation::kRead ? to : from).Bytes(offset, length)});
  }

  void PostReceives() {
    for (JettyPeer* peer : std::exchange(owed_receives_, {})) {
      const uint64_t slot = kFirstReceiveSlot + peer->receive_ring.posted.size();
      peer->PostReceive({peer->At(slot * kSlotSize, kSlotSize)});
    }
  }

  // Null if it takes no receive.
  static const TimedCompletion* ArrivalOf(const Posted& posted) {
    if (!posted.request.immediate) return nullptr;
    const std::vector<TimedCompletion>& all = posted.to->completed.receives;
    const auto found = std::ranges::find_if(all, [&](const Completion& completion) {
      return completion.detail.immediate == posted.request.immediate;
    });
    RC_ASSERT(found != all.end());
    return &*found;
  }

  static void CheckBytes(const Posted& posted) {
    const SendRequest& request = posted.request;
    if (IsAtomic(request.operation)) return;
    const TimedCompletion* const arrival = ArrivalOf(posted);
    if (arrival != nullptr) RC_ASSERT(arrival->detail.length == request.length);
    const uint64_t offset = request.operation == Operation::kSend
                                ? (kFirstReceiveSlot + arrival->id) * kSlotSize
                                : request.remote_address;
    const JettyPeer& holder = request.operation == Operation::kRead ? *posted.from : *posted.to;
    RC_ASSERT(holder.Bytes(offset, request.length) == posted.bytes);
  }

  // It shows where both take a receive of one target.
  static void CheckOrder(const Posted& earlier, const Posted& later) {
    if (earlier.from != later.from || earlier.to != later.to) return;
    const bool ordered = later.from->jetty->settings().assurance == Assurance::kInOrder ||
                         (later.request.placing == Placing::kStrong &&
                          earlier.request.placing != Placing::kUnordered);
    if (ordered && earlier.request.immediate && later.request.immediate) {
      RC_ASSERT(ArrivalOf(earlier) < ArrivalOf(later));
    }
  }

  RandomStream random_;
  JettyRig rig_;
  std::vector<JettyPeer*> peers_;
  std::vector<uint64_t> counters_;
  std::vector<Posted> posted_;
  std::vector<JettyPeer*> owed_receives_;
};

TEST(DatagramProperty, EachRequestTakesEffectOnceAndInItsOrder) {
  EXPECT_TRUE(AlwaysHolds([] {
    Crowd crowd(*AnySeed());
    crowd.Run();
    crowd.Check();
  }));
}

}  // namespace
}  // namespace fauxnic::test
