// Stock librdmacm. The library keeps a process to one host, so other hosts are other programs.

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include <gtest/gtest.h>
#include <rdma/rdma_verbs.h>

#include "tests/support/child_process.h"
#include "tests/support/cm_peer.h"
#include "tests/support/stepped_fabric.h"

namespace fauxnic::test {
namespace {

using cm::Kind;
using stepped_fabric::Lose;
using stepped_fabric::Skip;
using stepped_fabric::TakeDatagrams;

constexpr Time kOneRetry = 5s;
constexpr int kNoSuchService = 8;
constexpr int kConsumerReject = 28;
constexpr const char* kHere = "127.0.0.1";

class RdmaCm : public testing::Test {
 protected:
  RdmaCm() { stepped_fabric::Reset(); }
};

int ErrnoOf(int result) { return result == 0 ? 0 : errno; }

std::string Text(size_t size) {
  const std::vector<uint8_t> bytes = Pattern(size, size);
  return {bytes.begin(), bytes.end()};
}

std::string Padded(std::string text, size_t size) {
  text.resize(size);
  return text;
}

int Bind(const Id& id, const std::string& ip, uint16_t port) {
  return ErrnoOf(rdma_bind_addr(id.get(), Address(ip, port).get()));
}

int Connect(const Id& id, const std::string& data = "") {
  rdma_conn_param parameters = Parameters(data);
  return ErrnoOf(rdma_connect(id.get(), &parameters));
}

template <typename T>
int SetOption(const Id& id, int name, T value) {
  return ErrnoOf(rdma_set_option(id.get(), RDMA_OPTION_ID, name, &value, sizeof(value)));
}

ibv_qp_attr Query(const Id& id) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr recipe{};
  Require(ibv_query_qp(id->qp, &attributes, IBV_QP_STATE, &recipe) == 0, "querying");
  return attributes;
}

// Returns what arrives. For UD, `found` is the event that says where to.
std::string Carry(const Id& from, const Id& to, std::string text, CmEvent* found = nullptr) {
  std::string buffer(128, 0);
  const Owned<ibv_mr> region = Own(rdma_reg_msgs(to.get(), buffer.data(), buffer.size()));
  Require(rdma_post_recv(to.get(), nullptr, buffer.data(), buffer.size(), region.get()) == 0,
          "post");
  constexpr int kFlags = IBV_SEND_INLINE | IBV_SEND_SIGNALED;
  Owned<ibv_ah> ah;
  if (found != nullptr) ah = Own(ibv_create_ah(from->pd, &found->param.ud.ah_attr));
  Require((found != nullptr ? rdma_post_ud_send(from.get(), nullptr, text.data(), text.size(),
                                                nullptr, kFlags, ah.get(), found->param.ud.qp_num)
                            : rdma_post_send(from.get(), nullptr, text.data(), text.size(), nullptr,
                                             kFlags)) == 0,
          "sending");
  Require(Peer::Next(from->send_cq).status == IBV_WC_SUCCESS, "completing");
  return buffer.substr(0, Peer::Next(to->recv_cq).byte_len).substr(found != nullptr ? kGrhSize : 0);
}

ChildProcess RpingFromHost1(const Id& listener) {
  const std::string port = std::to_string(PortOf(listener));
  return ChildProcess([&](ChildProcess& /*parent*/) {
    setenv("FAUXNIC_HOST", "1", 1);
    Require(execlp("rping", "rping", "-c", "-a", kHere, "-p", port.c_str(), nullptr) == 0, "rping");
  });
}

TEST_F(RdmaCm, ConnectsCarriesDataAndDisconnectsOverBothFamilies) {
  for (const std::string ip : {kHere, "fd66:6175:7800::1"}) {
    CmPair pair(ip);
    pair.Establish();
    EXPECT_EQ(IpOf(rdma_get_peer_addr(pair.server.get())), ip);
    EXPECT_EQ(IpOf(rdma_get_local_addr(pair.client.get())), ip);
    EXPECT_EQ(ntohs(rdma_get_dst_port(pair.server.get())), PortOf(pair.client));
    EXPECT_EQ(PortOf(pair.server), PortOf(pair.listener));
    EXPECT_EQ(Carry(pair.client, pair.server, "there"), "there");
    EXPECT_EQ(Carry(pair.server, pair.client, "back"), "back");
    pair.Disconnect();
    EXPECT_EQ(TakeDatagrams(), "REQ REP RTU DREQ DREP");

    Skip(400ms);
    EXPECT_FALSE(pair.active.has_event() || pair.passive.has_event());
    Skip(200ms);
    pair.active.Next(RDMA_CM_EVENT_TIMEWAIT_EXIT);
    pair.passive.Next(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  }
}

TEST_F(RdmaCm, SynchronousIdsWaitForEachStep) {
  const auto synchronous = [] {
    rdma_cm_id* id = nullptr;
    Require(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP) == 0, "creating an ID");
    return Id(id);
  };
  const Id listener = synchronous();
  ASSERT_EQ(rdma_listen(listener.get(), 0), 0);
  const auto towards = [&](uint16_t port) {
    Id id = synchronous();
    EXPECT_EQ(rdma_resolve_addr(id.get(), nullptr, Address(kHere, port).get(), 2000), 0);
    EXPECT_EQ(rdma_resolve_route(id.get(), 2000), 0);
    AddQp(id);
    return id;
  };
  EXPECT_EQ(Connect(towards(7)), ECONNREFUSED);

  const Id client = towards(PortOf(listener));
  Id server;
  std::jthread accepting([&] {
    rdma_cm_id* id = nullptr;
    ASSERT_EQ(rdma_get_request(listener.get(), &id), 0);
    server.reset(id);
    AddQp(server);
    EXPECT_EQ(rdma_accept(id, nullptr), 0);
  });
  EXPECT_EQ(Connect(client), 0);
  accepting.join();
  EXPECT_EQ(Carry(client, server, "hello"), "hello");
}

TEST_F(RdmaCm, PrivateDataFillsItsRoomAndNoMore) {
  CmPair pair;
  EXPECT_EQ(Connect(pair.client, Text(57)), EINVAL);
  pair.SendRequest(Text(56));
  EXPECT_EQ(pair.TakeRequest().data, Text(56));
  pair.SendReply(Text(196));
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_ESTABLISHED).data, Text(196));

  CmPair other;
  other.SendRequest("hi");
  EXPECT_EQ(other.TakeRequest().data, Padded("hi", 56));
  EXPECT_THROW(other.SendReply(Text(197)), std::runtime_error);
  EXPECT_EQ(other.active.Next(RDMA_CM_EVENT_REJECTED).status, kConsumerReject);
}

TEST_F(RdmaCm, ParametersReachTheOtherEndAndBothQueuePairs) {
  CmPair pair;
  rdma_conn_param asked{};
  asked.responder_resources = 2;
  asked.initiator_depth = 3;
  asked.retry_count = 4;
  asked.rnr_retry_count = 5;
  ASSERT_EQ(rdma_connect(pair.client.get(), &asked), 0);
  const CmEvent request = pair.TakeRequest();
  EXPECT_EQ(request.listen_id, pair.listener.get());
  rdma_conn_param granted = request.param.conn;
  EXPECT_EQ(std::tuple(granted.responder_resources, granted.initiator_depth, granted.qp_num),
            std::tuple(3, 2, pair.client->qp->qp_num));
  granted.private_data_len = 0;
  granted.initiator_depth = 1;
  granted.rnr_retry_count = 6;
  ASSERT_EQ(rdma_accept(pair.server.get(), &granted), 0);
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);

  const auto settings = [](const Id& id) {
    const ibv_qp_attr qp = Query(id);
    return std::vector<int>{qp.max_rd_atomic, qp.max_dest_rd_atomic, qp.retry_cnt, qp.rnr_retry,
                            qp.timeout};
  };
  EXPECT_EQ(settings(pair.client), (std::vector{3, 1, 4, 6, 17}));
  EXPECT_EQ(settings(pair.server), (std::vector{1, 3, 4, 5, 17}));
}

TEST_F(RdmaCm, ARejectionCarriesPrivateData) {
  CmPair pair;
  pair.SendRequest();
  pair.TakeRequest();
  EXPECT_EQ(ErrnoOf(rdma_reject(pair.server.get(), Text(149).data(), 149)), EINVAL);
  ASSERT_EQ(rdma_reject(pair.server.get(), Text(148).data(), 148), 0);
  const CmEvent rejected = pair.active.Next(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(rejected.status, kConsumerReject);
  EXPECT_EQ(rejected.data, Text(148));
  EXPECT_EQ(Query(pair.client).qp_state, IBV_QPS_ERR);
}

TEST_F(RdmaCm, DestroyingAListenerRejectsItsUnreadRequests) {
  CmPair pair;
  pair.SendRequest();
  ASSERT_EQ(TakeDatagrams(), "REQ");
  pair.listener.reset();
  EXPECT_FALSE(pair.passive.has_event());
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_REJECTED).status, kConsumerReject);
}

TEST_F(RdmaCm, AMissingListenerIsARejection) {
  const CmChannel events;
  const Id id = events.IdTowards("127.0.0.2", 7471);
  ASSERT_EQ(Connect(id), 0);
  EXPECT_EQ(events.Next(RDMA_CM_EVENT_REJECTED).status, kNoSuchService);

  const Id datagrams = events.IdTowards("127.0.0.2", 7471, RDMA_PS_UDP);
  ASSERT_EQ(Connect(datagrams), 0);
  EXPECT_EQ(events.Next(RDMA_CM_EVENT_UNREACHABLE).status, 1);
}

TEST_F(RdmaCm, AMissingHostIsNotResolved) {
  const CmChannel events;
  const Id id = events.NewId();
  EXPECT_EQ(ErrnoOf(rdma_resolve_addr(id.get(), nullptr, Address("2001:db8::9", 1).get(), 2000)),
            ENETUNREACH);
  ASSERT_EQ(rdma_resolve_addr(id.get(), nullptr, Address("127.0.0.9", 1).get(), 2000), 0);
  Skip(1900ms);
  EXPECT_FALSE(events.has_event());
  Skip(200ms);
  EXPECT_EQ(events.Next(RDMA_CM_EVENT_ADDR_ERROR).status, -ETIMEDOUT);
  events.Resolve(id, "127.0.0.2", 1);
}

TEST_F(RdmaCm, ASilentHostIsUnreachableAfterSixteenTries) {
  const CmPair pair;
  Lose(Kind::kRequest, 100);
  pair.SendRequest();
  Skip(75s);
  EXPECT_FALSE(pair.active.has_event());
  Skip(kOneRetry);
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_UNREACHABLE).status, -ETIMEDOUT);
  EXPECT_EQ(std::ranges::count(TakeDatagrams(), 'Q'), 16);
}

TEST_F(RdmaCm, AKilledPeerDisconnects) {
  CmPair pair;
  ChildProcess peer = RpingFromHost1(pair.listener);
  pair.TakeRequest();
  EXPECT_EQ(IpOf(rdma_get_peer_addr(pair.server.get())), "127.0.0.2");
  pair.SendReply();
  pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED);
  peer.Signal(SIGKILL);
  EXPECT_EQ(pair.passive.Next(RDMA_CM_EVENT_DISCONNECTED).status, 0);
}

TEST_F(RdmaCm, APeerKilledWhileConnectingCannotBeAccepted) {
  CmPair pair;
  ChildProcess peer = RpingFromHost1(pair.listener);
  pair.TakeRequest();
  peer.Signal(SIGKILL);
  peer.Wait();
  EXPECT_EQ(TakeDatagrams(), "REQ REJ");
  EXPECT_EQ(ErrnoOf(rdma_accept(pair.server.get(), nullptr)), EINVAL);
}

TEST_F(RdmaCm, SurvivesTheLossOfEachMessageOfAConnection) {
  CmPair pair;
  for (const Kind kind : {Kind::kRequest, Kind::kReply, Kind::kReady}) Lose(kind);
  pair.SendRequest();
  Skip(kOneRetry);
  pair.TakeRequest();
  pair.SendReply();
  EXPECT_EQ(TakeDatagrams(), "REQ(lost) REQ REP(lost)");
  Skip(4400ms);
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(TakeDatagrams(), "REP RTU(lost)");
  EXPECT_FALSE(pair.passive.has_event());
  Skip(kOneRetry);
  pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(TakeDatagrams(), "REP RTU");
  EXPECT_EQ(Carry(pair.client, pair.server, "at last"), "at last");
}

TEST_F(RdmaCm, SurvivesTheLossOfEachMessageOfADisconnection) {
  CmPair pair;
  pair.Establish();
  for (const Kind kind : {Kind::kDisconnect, Kind::kDisconnectReply}) Lose(kind);
  ASSERT_EQ(rdma_disconnect(pair.client.get()), 0);
  Skip(kOneRetry);
  pair.passive.Next(RDMA_CM_EVENT_DISCONNECTED);
  pair.server.reset();
  Skip(kOneRetry);
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_DISCONNECTED).status, 0);
  EXPECT_EQ(TakeDatagrams(), "REQ REP RTU DREQ(lost) DREQ DREP(lost) DREQ DREP");
}

TEST_F(RdmaCm, AnUnansweredDisconnectionEndsAllTheSame) {
  CmPair pair;
  pair.Establish();
  ASSERT_EQ(rdma_disconnect(pair.client.get()), 0);
  Skip(80s);
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_DISCONNECTED).status, -ETIMEDOUT);
  pair.active.Next(RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

TEST_F(RdmaCm, ASlowProgramAsksForMoreTime) {
  CmPair pair;
  Lose(Kind::kReceipt);
  pair.SendRequest();
  pair.TakeRequest();
  Skip(60s);
  EXPECT_EQ(TakeDatagrams(), "REQ REQ MRA(lost) REQ MRA");
  pair.SendReply();
  Skip(60s);
  EXPECT_EQ(TakeDatagrams(), "REP REP MRA");
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
  pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED);
}

TEST_F(RdmaCm, ALostRejectionBringsTheRequestAgain) {
  CmPair pair;
  Lose(Kind::kReject);
  pair.SendRequest();
  for (int i = 0; i < 2; ++i) {
    pair.TakeRequest();
    ASSERT_EQ(rdma_reject(pair.server.get(), nullptr, 0), 0);
    Skip(kOneRetry);
  }
  pair.active.Next(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(TakeDatagrams(), "REQ REJ(lost) REQ REJ");
}

TEST_F(RdmaCm, NotifyStandsInForALostConfirmation) {
  CmPair pair;
  Lose(Kind::kReady);
  pair.SendRequest();
  pair.TakeRequest();
  pair.SendReply();
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
  ASSERT_EQ(rdma_notify(pair.server.get(), IBV_EVENT_COMM_EST), 0);
  pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(ErrnoOf(rdma_notify(pair.server.get(), IBV_EVENT_COMM_EST)), EISCONN);
}

TEST_F(RdmaCm, ARequestBeyondTheBacklogWaitsForItsRetry) {
  CmPair pair;
  pair.listener = pair.passive.Listen(kHere, RDMA_PS_TCP, 1);
  const Id first = pair.active.IdTowards(kHere, PortOf(pair.listener));
  const Id second = pair.active.IdTowards(kHere, PortOf(pair.listener));
  ASSERT_EQ(Connect(first, "1") + Connect(second, "2"), 0);
  EXPECT_EQ(TakeDatagrams(), "REQ REQ");
  EXPECT_EQ(pair.TakeRequest().data[0], '1');
  EXPECT_FALSE(pair.passive.has_event());
  Skip(kOneRetry);
  EXPECT_EQ(pair.TakeRequest().data[0], '2');
}

TEST_F(RdmaCm, ALookupFindsADatagramQueuePairDespiteLosses) {
  for (const std::string ip : {kHere, "fd66:6175:7800::1"}) {
    CmPair pair(ip, RDMA_PS_UDP);
    for (const Kind kind : {Kind::kLookup, Kind::kLookupReply}) Lose(kind);
    EXPECT_EQ(Connect(pair.client, Text(181)), EINVAL);
    pair.SendRequest(Text(180));
    for (int i = 0; i < 2; ++i) {
      Skip(kOneRetry);
      EXPECT_EQ(pair.TakeRequest().data, Text(180));
      pair.SendReply(Text(136));
    }
    CmEvent found = pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
    EXPECT_EQ(TakeDatagrams(), "SIDR_REQ(lost) SIDR_REQ SIDR_REP(lost) SIDR_REQ SIDR_REP");
    EXPECT_EQ(found.data, Text(136));
    EXPECT_EQ(found.param.ud.qkey, RDMA_UDP_QKEY);
    EXPECT_EQ(Carry(pair.client, pair.server, "datagram", &found), "datagram");
  }
}

TEST_F(RdmaCm, ARejectedLookupIsUnreachable) {
  CmPair pair(kHere, RDMA_PS_UDP);
  pair.SendRequest();
  pair.TakeRequest();
  ASSERT_EQ(rdma_reject(pair.server.get(), "no", 2), 0);
  const CmEvent refusal = pair.active.Next(RDMA_CM_EVENT_UNREACHABLE);
  EXPECT_EQ(refusal.status, 2);
  EXPECT_EQ(refusal.data, Padded("no", 136));
}

TEST_F(RdmaCm, MigrationTakesUnreadEventsAlong) {
  const CmChannel third;
  CmPair pair;
  pair.SendRequest();
  ASSERT_EQ(TakeDatagrams(), "REQ");
  ASSERT_EQ(rdma_migrate_id(pair.listener.get(), third.get()), 0);
  EXPECT_FALSE(pair.passive.has_event());
  pair.server.reset(third.Next(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  AddQp(pair.server);
  ASSERT_EQ(rdma_migrate_id(pair.server.get(), pair.passive.get()), 0);
  pair.SendReply();
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED).id, pair.server.get());
  EXPECT_FALSE(third.has_event());
}

TEST_F(RdmaCm, TrafficClassAndAckTimeoutReachBothQueuePairs) {
  CmPair pair;
  pair.client = pair.active.NewId();
  ASSERT_EQ(SetOption(pair.client, RDMA_OPTION_ID_TOS, uint8_t{0x68}), 0);
  ASSERT_EQ(SetOption(pair.client, RDMA_OPTION_ID_ACK_TIMEOUT, uint8_t{12}), 0);
  pair.active.Resolve(pair.client, kHere, PortOf(pair.listener));
  pair.Establish();
  for (const ibv_qp_attr& qp : {Query(pair.client), Query(pair.server)}) {
    EXPECT_EQ(qp.ah_attr.grh.traffic_class, 0x68);
    EXPECT_EQ(qp.timeout, 12);
  }
}

TEST_F(RdmaCm, APortIsSharedOnlyByConsentAndNeverWithAListener) {
  const CmChannel events;
  const Id first = events.NewId();
  Id second = events.NewId();
  for (const Id* id : {&first, &std::as_const(second)}) {
    ASSERT_EQ(SetOption(*id, RDMA_OPTION_ID_REUSEADDR, 1), 0);
    ASSERT_EQ(Bind(*id, kHere, 7000), 0);
  }
  EXPECT_EQ(Bind(events.NewId(), kHere, 7000), EADDRINUSE);
  EXPECT_EQ(Bind(events.NewId(), "0.0.0.0", 7000), EADDRNOTAVAIL);
  EXPECT_EQ(Bind(events.NewId(RDMA_PS_UDP), kHere, 7000), 0);
  EXPECT_EQ(ErrnoOf(rdma_listen(first.get(), 0)), EADDRINUSE);
  second.reset();
  EXPECT_EQ(rdma_listen(first.get(), 0), 0);
}

TEST_F(RdmaCm, AnIpv6WildcardTakesIpv4UnlessToldNotTo) {
  CmPair pair;
  pair.listener = pair.passive.Listen("::");
  EXPECT_EQ(pair.listener->verbs, nullptr);
  pair.client = pair.active.IdTowards(kHere, PortOf(pair.listener));
  pair.Establish();

  const Id only = pair.passive.NewId();
  ASSERT_EQ(SetOption(only, RDMA_OPTION_ID_AFONLY, 1), 0);
  ASSERT_EQ(Bind(only, "::", 7000) + rdma_listen(only.get(), 0), 0);
  EXPECT_EQ(SetOption(only, RDMA_OPTION_ID_AFONLY, 0), EINVAL);
  const Id refused = pair.active.IdTowards(kHere, 7000);
  ASSERT_EQ(Connect(refused), 0);
  pair.active.Next(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(Bind(pair.passive.NewId(), "0.0.0.0", 7000), 0);
}

TEST_F(RdmaCm, TheMachinesOwnAddressLeadsToHost0) {
  CmPair pair("::1");
  pair.Establish();
  EXPECT_EQ(Carry(pair.client, pair.server, "home"), "home");
}

TEST_F(RdmaCm, MistakesGiveLinuxsErrors) {
  const CmChannel events;
  const Id id = events.NewId();
  EXPECT_THROW(events.NewId(static_cast<rdma_port_space>(1)), std::runtime_error);
  EXPECT_EQ(Bind(id, "127.0.0.2", 0), EADDRNOTAVAIL);
  EXPECT_EQ(SetOption(id, RDMA_OPTION_ID_TOS, 1), EINVAL);
  EXPECT_EQ(SetOption(id, 99, 1), ENOSYS);
  EXPECT_EQ(SetOption(events.NewId(RDMA_PS_UDP), RDMA_OPTION_ID_ACK_TIMEOUT, uint8_t{1}), EINVAL);
  ASSERT_EQ(Bind(id, kHere, 0), 0);
  EXPECT_EQ(Bind(id, kHere, 0), EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_resolve_addr(id.get(), nullptr, Address("::1", 1).get(), 1)), EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_resolve_route(id.get(), 1)), EINVAL);
  EXPECT_EQ(Connect(id), EINVAL);
  rdma_conn_param parameters{};
  EXPECT_EQ(ErrnoOf(rdma_accept(id.get(), &parameters)), EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_reject(id.get(), nullptr, 0)), EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_disconnect(id.get())), EINVAL);
  ASSERT_EQ(rdma_listen(id.get(), 0), 0);
  EXPECT_EQ(ErrnoOf(rdma_listen(id.get(), 0)), EINVAL);
  EXPECT_FALSE(events.has_event());

  const Id datagrams = events.IdTowards(kHere, 1, RDMA_PS_UDP);
  EXPECT_EQ(ErrnoOf(rdma_join_multicast(datagrams.get(), Address("239.0.0.1", 0).get(), nullptr)),
            EOPNOTSUPP);
}

TEST_F(RdmaCm, WaitingForAnEventCanBeAvoidedInterruptedOrCancelled) {
  const CmChannel events;
  const auto wait = [](void* channel) -> void* {
    rdma_cm_event* event = nullptr;
    const intptr_t error =
        ErrnoOf(rdma_get_cm_event(static_cast<rdma_event_channel*>(channel), &event));
    return reinterpret_cast<void*>(error);
  };
  pthread_t waiter{};
  void* result = nullptr;
  ASSERT_EQ(pthread_create(&waiter, nullptr, wait, events.get()), 0);
  pthread_cancel(waiter);
  pthread_join(waiter, &result);
  EXPECT_EQ(result, PTHREAD_CANCELED);

  struct sigaction interrupt{};
  interrupt.sa_handler = [](int /*signal*/) {};
  sigaction(SIGUSR1, &interrupt, nullptr);
  ASSERT_EQ(pthread_create(&waiter, nullptr, wait, events.get()), 0);
  while (pthread_tryjoin_np(waiter, &result) != 0) {
    pthread_kill(waiter, SIGUSR1);
    std::this_thread::yield();
  }
  EXPECT_EQ(reinterpret_cast<intptr_t>(result), EINTR);

  fcntl(events.get()->fd, F_SETFL, O_NONBLOCK);
  EXPECT_EQ(reinterpret_cast<intptr_t>(wait(events.get())), EAGAIN);
}

// The words are small, so that they often name an ID, a family or a state.
TEST_F(RdmaCm, GarbageCommandsHarmNobodyElse) {
  CmPair pair;
  pair.Establish();
  const int fd = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK | O_CLOEXEC);
  std::array<uint32_t, 128> response{};
  int accepted = 0;
  uint32_t handle = 0;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    const std::vector<uint8_t> dice = Pattern(82, seed);
    const std::array<uint32_t, 8> choices = {0, 0, 1, AF_INET, handle, handle, handle, UINT32_MAX};
    std::array<uint32_t, 82> words{};
    for (size_t i = 0; i < words.size(); ++i) words[i] = choices[dice[i] % choices.size()];
    const bool creating = (words[0] = dice[0] % 25) == 0;
    words[1] = sizeof(response) << 16 | (sizeof(words) - 8);
    // A pointer is the program's own affair, and these commands have one.
    const auto pointer = reinterpret_cast<uint64_t>(response.data());
    constexpr uint32_t kPointerFirst = 1 << 1 | 1 << 5 | 1 << 11 | 1 << 12 | 1 << 14 | 1 << 18;
    if (creating || (kPointerFirst >> words[0] & 1) != 0) {
      std::memcpy(&words[creating ? 4 : 2], &pointer, sizeof(pointer));
    }
    if (creating) words[6] = dice[1] % 2 == 0 ? RDMA_PS_TCP : RDMA_PS_UDP;
    if (words[0] == 18) words[5] = fd;  // Or it might migrate the pair's IDs, as is its right.
    if (write(fd, words.data(), sizeof(words)) < 0) continue;
    ++accepted;
    if (creating) handle = response[0];
  }
  close(fd);
  EXPECT_GT(accepted, 200);
  EXPECT_EQ(Carry(pair.client, pair.server, "unharmed"), "unharmed");
  pair.Disconnect();
}

}  // namespace
}  // namespace fauxnic::test
