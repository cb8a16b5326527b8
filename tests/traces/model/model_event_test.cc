#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/random.h"
#include "sim/model_trace/model_event_recorder.h"
#include "tests/support/model_rig.h"

namespace fauxnic::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using trace::ModelEvent;

constexpr uint32_t kFirstPsn = ModelRig::kDefaults.first_send_psn;

// A client whose requests are followed, and its server.
struct Followed : ModelRig {
  explicit Followed(Service service = Service::kReliable,
                    const ConnectionSettings& settings = kDefaults,
                    const std::vector<std::string>& fabric_settings = {})
      : ModelRig(fabric_settings), client(AddFollowed(service)), server(AddPeer(1, service)) {
    Connect(client, server, settings);
  }
  ~Followed() override { std::erase(fabric.simulation().observers, &recorder); }
  Followed(const Followed&) = delete;
  Followed& operator=(const Followed&) = delete;

  ModelPeer& AddFollowed(Service service) {
    fabric.simulation().observers.push_back(&recorder);
    return AddPeer(0, service);
  }

  void Post(Operation operation, uint32_t length) {
    client.Post(client.Request(operation, server, length));
  }

  void Note(QpId qp, Time time, const ModelEvent& event) {
    EXPECT_EQ(qp.serial, client.qp.id().serial);
    std::string text = trace::kModelSteps.Spell(event.event);
    if (event.packet) text += " " + trace::kPacketRoles.Spell(*event.packet);
    if (event.reason) text += " " + trace::kDropReasons.Spell(*event.reason);
    if (event.status != IBV_WC_SUCCESS) text += " " + trace::kStatuses.Spell(event.status);
    lives[event.request].push_back(text);
    if (event.event == ModelEvent::kDoorbell) unexplained[event.request] = -time;
    if (event.event != ModelEvent::kRetired) return;
    unexplained[event.request] += time + event.takes;
    for (const auto cause : ModelEvent::Causes()) unexplained[event.request] -= event.*cause;
  }

  std::map<uint64_t, std::vector<std::string>> lives;
  std::map<uint64_t, Time> unexplained;  // Of each latency, by its causes.
  ModelEventRecorder recorder{std::bind_front(&Followed::Note, this)};
  ModelPeer& client;
  ModelPeer& server;
};

TEST(ModelEvents, ALongMessageTakesNoMoreLinesThanItsEnds) {
  Followed rig;
  rig.Post(Operation::kWrite, 60'000);
  rig.Post(Operation::kRead, 60'000);
  rig.RunToRest();
  EXPECT_THAT(rig.lives[0], ElementsAre("doorbell", "sent first", "sent last", "arrived last",
                                        "replied ack", "answered ack", "retired"));
  EXPECT_THAT(rig.lives[1],
              ElementsAre("doorbell", "sent only", "arrived only", "replied first_response",
                          "replied last_response", "answered last_response", "retired"));
}

TEST(ModelEvents, ALossShowsWithItsNakAndItsResend) {
  Followed rig;
  rig.Afflict(0, kFirstPsn + 2, {.lost = true});
  rig.Post(Operation::kWrite, 8);
  rig.Post(Operation::kWrite, 6 * 1024);
  rig.RunToRest();
  EXPECT_EQ(rig.lives[0].size(), 6);
  EXPECT_THAT(rig.lives[1],
              ElementsAre("doorbell", "sent first", "dropped middle lost_on_link", "sent last",
                          "dropped middle out_of_sequence", "replied sequence_nak",
                          "answered sequence_nak", "resent middle", "resent last", "arrived last",
                          "replied ack", "answered ack", "retired"));
}

TEST(ModelEvents, ALaterAcknowledgementStandsForOneThatWasLost) {
  Followed rig;
  rig.Afflict(1, kFirstPsn, {.lost = true});
  rig.Post(Operation::kWrite, 8);
  rig.RunFor(20us);
  rig.Post(Operation::kWrite, 8);
  rig.RunToRest();
  EXPECT_THAT(rig.lives[0], ElementsAre("doorbell", "sent only", "arrived only", "replied ack",
                                        "dropped ack lost_on_link", "answered ack", "retired"));
}

TEST(ModelEvents, AFailureIsToldOfItsOwnRequestAndTheRestAreFlushed) {
  ConnectionSettings impatient = ModelRig::kDefaults;
  impatient.rnr_retry = 1;
  Followed rig(Service::kReliable, impatient);
  rig.Post(Operation::kSend, 8);
  rig.Post(Operation::kWrite, 8);
  rig.RunToRest();
  EXPECT_THAT(rig.lives[0],
              ElementsAre("doorbell", "sent only", "arrived only", "replied rnr_nak",
                          "answered rnr_nak", "resent only", "arrived only", "replied rnr_nak",
                          "answered rnr_nak", "retired RNR_RETRY_EXC_ERR"));
  EXPECT_THAT(rig.lives[1],
              ElementsAre("doorbell", "sent only", "dropped only out_of_sequence", "resent only",
                          "dropped only out_of_sequence", "retired WR_FLUSH_ERR"));
}

TEST(ModelEvents, AnUnreliableMessageIsFollowedAfterItHasRetired) {
  for (const Service service : {Service::kUnreliable, Service::kDatagram}) {
    Followed rig(service);
    rig.server.PostReceive({rig.server.At(0, 100)});
    rig.Post(Operation::kSend, 8);
    rig.Post(Operation::kSend, 8);
    rig.RunToRest();
    EXPECT_THAT(rig.lives[0], ElementsAre("doorbell", "sent only", "retired", "arrived only"));
    EXPECT_THAT(rig.lives[1],
                ElementsAre("doorbell", "sent only", "retired", "dropped only no_receive"));
  }
}

TEST(ModelEvents, RequestsKeepTheirNumbersPastALocalOneAndAReset) {
  Followed rig;
  rig.Post(Operation::kSend, 8);
  rig.RunFor(5us);
  for (ModelPeer* peer : {&rig.client, &rig.server}) peer->qp.Modify(QpState::kReset, {});
  rig.RunToRest();
  ModelRig::Connect(rig.client, rig.server);

  SendRequest invalidation = rig.client.Request(Operation::kInvalidate, rig.server, 0);
  invalidation.remote_key = rig.client.nic.mmu().AddWindow(rig.client.domain, WindowType::kType2);
  rig.client.Post(invalidation);
  rig.Post(Operation::kFetchAdd, 8);
  rig.RunToRest();
  EXPECT_THAT(rig.lives[0], testing::Not(Contains("retired")));
  EXPECT_THAT(rig.lives[1], ElementsAre("doorbell", "retired"));
  EXPECT_THAT(rig.lives[2],
              ElementsAre("doorbell", "sent only", "arrived only", "replied only_response",
                          "answered only_response", "retired"));
}

TEST(ModelEvents, EveryLifeIsWholeAndItsCausesAddUpOnALossyLink) {
  constexpr uint64_t kRequests = 300;
  for (const char* recovery : {"nic.recovery=go-back-n", "nic.recovery=selective-repeat"}) {
    ConnectionSettings wrapping = ModelRig::kDefaults;
    wrapping.first_send_psn = 0xffffff - 100;
    Followed rig(Service::kReliable, wrapping, {recovery});
    RandomStream random(1, "losses");
    rig.fate_of = [&](const Packet&) { return PacketFate{.lost = random.Chance(0.01)}; };
    for (uint64_t i = 0; i < kRequests; ++i) {
      rig.Post(random.Chance(0.3) ? Operation::kRead : Operation::kWrite, random.Next() % 5000);
    }
    rig.RunToRest();
    ASSERT_GT(rig.client.counters().retransmits, 0);
    ASSERT_EQ(rig.lives.size(), kRequests);
    for (const auto& [request, life] : rig.lives) {
      SCOPED_TRACE(testing::PrintToString(life));
      EXPECT_EQ(life.front(), "doorbell");
      EXPECT_THAT(life, Contains(testing::AnyOf("sent only", "sent last")).Times(1));
      EXPECT_THAT(life, Contains(testing::MatchesRegex("answered (ack|.*_response)")));
      EXPECT_EQ(life.back(), "retired");
      EXPECT_EQ(rig.unexplained[request].count(), 0);
    }
  }
}

}  // namespace
}  // namespace fauxnic::test
