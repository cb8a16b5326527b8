// Whatever is done to jetties in mid-flight, each request and receive completes at most once, the
// model comes to rest, and the channels still work.

#include <set>

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/random.h"
#include "tests/support/jetty_rig.h"
#include "tests/support/property.h"

namespace fauxnic::test {
namespace {

class Turmoil {
 public:
  explicit Turmoil(uint64_t seed) : random_(seed, "turmoil") {
    rig_.profile().channel.window = random_.Chance(0.5) ? 6 : 4096;
    for (HostId i = 0; i < 4; ++i) peers_.push_back(&AddPeer(i % 2));
    rig_.fate_of = [this](const Packet& /*packet*/) {
      return PacketFate{.lost = cut_ || random_.Chance(noise_),
                        .duplicated = random_.Chance(noise_),
                        .extra_delay = 1us * (random_.Chance(noise_) ? random_.Below(200) : 0)};
    };
  }

  void Run() {
    for (int step = 0; step < 120; ++step) {
      JettyPeer*& peer = peers_[random_.Below(peers_.size())];
      if (random_.Chance(0.85)) {
        Post(*peer);
      } else {
        Disturb(peer);
      }
      if (random_.Chance(0.4)) rig_.RunFor(100ns * random_.Below(random_.Chance(0.1) ? 5000 : 30));
    }
    cut_ = false;
    noise_ = 0;
    rig_.RunToRest();
  }

  void Check() {
    for (const JettyPeer* peer : everyone_) {
      std::set<std::pair<bool, uint64_t>> ids;
      for (const auto* completions : {&peer->completed.sends, &peer->completed.receives}) {
        for (const Completion& one : *completions) {
          if (one.marker == Marker::kNone) RC_ASSERT(ids.emplace(one.receive, one.id).second);
        }
      }
      // RC_ASSERT would evaluate both sides of an ||.
      if (peer->jetty && peer->jetty->state() == JettyState::kReady) {
        RC_ASSERT(peer->jetty->outstanding() == 0U);
      }
    }
    rig_.sending = {};
    rig_.sending.assurance = Assurance::kInOrder;
    rig_.receiving = {};
    const std::array fresh = {&rig_.AddJetty(0, kSize), &rig_.AddJetty(1, kSize)};
    for (const size_t from : {0, 1}) {
      fresh[1 - from]->PostReceive({fresh[1 - from]->At(0, kSize)});
      fresh[from]->Post(fresh[from]->Request(Operation::kSend, *fresh[1 - from], kSize));
      rig_.RunToRest();
      RC_ASSERT(fresh[from]->SendStatuses() == std::vector{WorkStatus::kSuccess});
    }
  }

 private:
  static constexpr uint32_t kSize = 24 * JettyRig::kMtu;

  JettyPeer& AddPeer(HostId host) {
    rig_.sending.assurance = static_cast<Assurance>(random_.Below(3));
    rig_.sending.completes_in_order = random_.Chance(0.5);
    rig_.sending.rnr_retry = random_.Below(3);
    rig_.sending.timeout = random_.Chance(0.5) ? 50us : 2ms;
    rig_.sending.marks = random_.Chance(0.5);
    rig_.sending.suspends_on_error = random_.Chance(0.2);
    rig_.sending.priority = random_.Below(2);
    rig_.receiving.reliable = rig_.sending.assurance != Assurance::kUnreliable;
    return *everyone_.emplace_back(&rig_.AddJetty(host, kSize));
  }

  void Post(JettyPeer& from) {
    JettyPeer& to = *peers_[random_.Below(peers_.size())];
    if (from.jetty->state() == JettyState::kReset) return from.jetty->Modify(JettyState::kReady);
    const auto operation = static_cast<Operation>(random_.Chance(0.3) ? 0 : random_.Below(5));
    SendRequest request =
        from.Request(operation, to, IsAtomic(operation) ? kAtomicSize : random_.Below(kSize));
    request.placing = static_cast<Placing>(random_.Below(3));
    request.fenced = random_.Chance(0.1);
    request.signalled = random_.Chance(0.8);
    if (random_.Chance(0.3)) request.immediate = 1;
    if (random_.Chance(0.05)) ++request.remote_key;
    if (random_.Chance(0.5)) to.PostReceive({to.At(0, random_.Chance(0.9) ? kSize : 100)});
    from.Post(request);
  }

  void Disturb(JettyPeer*& peer) {
    const JettyState state = peer->jetty->state();
    switch (random_.Below(8)) {
      case 0: cut_ = !cut_; break;
      case 1: peer->memory.faults_from = random_.Chance(0.5) ? random_.Below(kSize) : kSize; break;
      case 2:
        peer->region = std::make_unique<MemoryRegion>(peer->nic, Region(peer->region->region()));
        break;
      case 3:
        peer->jetty.reset();
        peer = &AddPeer(peer->nic.host());
        break;
      case 4:
        peer->jfr.Modify(random_.Chance(0.3) ? JettyState::kError : JettyState::kReady);
        break;
      case 5:
        peer->jetty->Modify(state == JettyState::kError ? JettyState::kReset : JettyState::kError);
        break;
      default:
        if (state != JettyState::kError) {
          peer->jetty->Modify(state == JettyState::kReady ? JettyState::kSuspended
                                                          : JettyState::kReady);
        }
    }
  }

  RandomStream random_;
  JettyRig rig_;
  std::vector<JettyPeer*> peers_;
  std::vector<JettyPeer*> everyone_;
  bool cut_ = false;
  double noise_ = random_.Chance(0.5) ? 0.03 : 0;
};

TEST(JettyProperty, NoDisturbanceDoublesACompletionOrJamsAChannel) {
  EXPECT_TRUE(AlwaysHolds([] {
    Turmoil turmoil(*AnySeed());
    turmoil.Run();
    turmoil.Check();
  }));
}

}  // namespace
}  // namespace fauxnic::test
