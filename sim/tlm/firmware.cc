#include "sim/tlm/firmware.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "nic_model/completion_queue.h"
#include "nic_model/nic.h"
#include "nic_model/queue_pair.h"
#include "nic_model/receive_queue.h"
#include "sim/network/network_config.h"
#include "sim/tlm/dma_rings.h"
#include "transport/psn.h"

namespace fauxnic::systemc {
namespace {

using device::Status;

static_assert(device::access::kRemoteAtomic == static_cast<uint64_t>(Access::kRemoteAtomic));

template <size_t kCount>
std::array<uint64_t, kCount> First(const Arguments& arguments) {
  std::array<uint64_t, kCount> first{};
  std::copy_n(arguments.begin(), kCount, first.begin());
  return first;
}

bool IsRange(uint64_t address, uint64_t length) { return length > 0 && length <= ~address; }

template <typename Entry>
bool IsRing(uint64_t address, uint64_t depth, uint32_t max_depth) {
  return std::has_single_bit(depth) && depth <= max_depth && address % alignof(Entry) == 0 &&
         IsRange(address, depth * sizeof(Entry));
}

// The object dies after it has left the table, since its destructor may wait for a DMA.
template <typename Table>
Reply Destroy(Table& table, uint64_t number) {
  return {table.extract(number).empty() ? Status::kNoSuchObject : Status::kOk};
}

}  // namespace

struct Firmware::Cq {
  Cq(Firmware& owner, const RingPlace& place)
      : ring(place),
        model(
            owner.nic_, ring,
            [this, &owner] {
              ring.Arm();
              owner.raise_(device::cause::kCompletion);
            },
            [&owner](AsyncEvent /*event*/) { owner.raise_(device::cause::kQueueError); }) {}

  DmaCompletionRing ring;
  CompletionQueue model;
};

struct Firmware::Qp {
  struct Half {
    RingPlace place;
    std::shared_ptr<Cq> cq;
  };

  // No command leads to a state in which an event could be anything but an error.
  Qp(Firmware& owner, const Half& sending, const Half& receiving)
      : send_cq(sending.cq),
        receive_cq(receiving.cq),
        send_ring(sending.place, owner.nic_.profile().limits),
        receive_ring(receiving.place, owner.nic_.profile().limits),
        receives(owner.domain_, receive_ring, nullptr),
        model(owner.nic_, {.service = Service::kReliable,
                           .domain = owner.domain_,
                           .send_ring = send_ring,
                           .send_completions = send_cq->model,
                           .receive_queue = receives,
                           .receive_queue_is_shared = false,
                           .receive_completions = receive_cq->model,
                           .on_event = [&owner](AsyncEvent /*event*/) {
                             owner.raise_(device::cause::kQueueError);
                           }}) {}

  std::shared_ptr<Cq> send_cq;
  std::shared_ptr<Cq> receive_cq;
  DmaSendRing send_ring;
  DmaReceiveRing receive_ring;
  ReceiveQueue receives;
  QueuePair model;
};

Firmware::Firmware(Nic& nic, AddressSpace& memory, std::function<void(uint64_t)> raise)
    : nic_(nic), domain_{memory}, raise_(std::move(raise)) {}

Firmware::~Firmware() = default;

Reply Firmware::Execute(device::Command command, const Arguments& arguments) {
  // Spare arguments must be zero, so that a later version can give them a meaning.
  const auto run = [&](Reply (Firmware::*handler)(const Arguments&), size_t used) {
    const bool spare_are_zero = std::ranges::all_of(std::span(arguments).subspan(used),
                                                    [](uint64_t value) { return value == 0; });
    return spare_are_zero ? (this->*handler)(arguments) : Reply{Status::kBadArgument};
  };
  switch (command) {
    case device::Command::kRegisterMemory: return run(&Firmware::RegisterMemory, 3);
    case device::Command::kDeregisterMemory: return run(&Firmware::DeregisterMemory, 1);
    case device::Command::kCreateCq: return run(&Firmware::CreateCq, 2);
    case device::Command::kDestroyCq: return run(&Firmware::DestroyCq, 1);
    case device::Command::kCreateQp: return run(&Firmware::CreateQp, 6);
    case device::Command::kDestroyQp: return run(&Firmware::DestroyQp, 1);
    case device::Command::kConnectQp: return run(&Firmware::ConnectQp, 11);
    case device::Command::kQueryQp: return run(&Firmware::QueryQp, 1);
  }
  return {Status::kUnknownCommand};
}

Reply Firmware::RegisterMemory(const Arguments& arguments) {
  namespace access = device::access;
  const auto [address, length, rights] = First<3>(arguments);
  const bool changed_remotely = (rights & (access::kRemoteWrite | access::kRemoteAtomic)) != 0;
  if (!IsRange(address, length) || length > kMaxRegionSize || rights > access::kAll ||
      (changed_remotely && (rights & access::kLocalWrite) == 0)) {
    return {Status::kBadArgument};
  }
  if (regions_.size() >= nic_.profile().limits.max_mr) return {Status::kLimitReached};
  auto region =
      std::make_unique<MemoryRegion>(nic_, Region{.domain = &domain_,
                                                  .address = address,
                                                  .iova = address,
                                                  .length = length,
                                                  .rights = {static_cast<uint8_t>(rights)},
                                                  .page_size = nic_.profile().host.page_size});
  const uint32_t key = region->key();
  regions_.emplace(key, std::move(region));
  return {.result = key};
}

Reply Firmware::DeregisterMemory(const Arguments& arguments) {
  return Destroy(regions_, arguments[0]);
}

Reply Firmware::CreateCq(const Arguments& arguments) {
  const auto [ring, depth] = First<2>(arguments);
  const Profile::Limits& limits = nic_.profile().limits;
  if (!IsRing<device::CompletionEntry>(ring, depth, limits.max_cqe)) return {Status::kBadArgument};
  if (cqs_.size() >= limits.max_cq) return {Status::kLimitReached};
  do {
    ++last_cq_;
  } while (cqs_.contains(last_cq_));
  cqs_.emplace(last_cq_, std::make_shared<Cq>(
                             *this, RingPlace{domain_.memory, ring, static_cast<uint32_t>(depth)}));
  return {.result = last_cq_};
}

Reply Firmware::DestroyCq(const Arguments& arguments) {
  const auto cq = cqs_.find(arguments[0]);
  if (cq != cqs_.end() && cq->second.use_count() > 1) return {Status::kWrongState};
  return Destroy(cqs_, arguments[0]);
}

Reply Firmware::CreateQp(const Arguments& arguments) {
  const auto [send_ring, send_depth, send_cq, receive_ring, receive_depth, receive_cq] =
      First<6>(arguments);
  const Profile::Limits& limits = nic_.profile().limits;
  if (!IsRing<device::SendEntry>(send_ring, send_depth, limits.max_qp_wr) ||
      !IsRing<device::ReceiveEntry>(receive_ring, receive_depth, limits.max_qp_wr)) {
    return {Status::kBadArgument};
  }
  if (!cqs_.contains(send_cq) || !cqs_.contains(receive_cq)) return {Status::kNoSuchObject};
  if (qps_.size() >= limits.max_qp) return {Status::kLimitReached};

  const auto half = [&](uint64_t ring, uint64_t depth, uint64_t cq) {
    return Qp::Half{{domain_.memory, ring, static_cast<uint32_t>(depth)}, cqs_.at(cq)};
  };
  auto qp = std::make_unique<Qp>(*this, half(send_ring, send_depth, send_cq),
                                 half(receive_ring, receive_depth, receive_cq));
  qp->model.Modify(QpState::kInit, {});
  const uint32_t number = qp->model.number();
  qps_.emplace(number, std::move(qp));
  return {.result = number};
}

Reply Firmware::DestroyQp(const Arguments& arguments) { return Destroy(qps_, arguments[0]); }

Reply Firmware::ConnectQp(const Arguments& arguments) {
  constexpr uint64_t kSmallestMtu = 256;
  const auto [number, remote_host, remote_qp, mtu, send_psn, receive_psn, timeout, retry_count,
              rnr_retry, rnr_timer, traffic_class] = First<11>(arguments);
  const Profile& profile = nic_.profile();
  if (!qps_.contains(number)) return {Status::kNoSuchObject};
  QueuePair& qp = qps_.at(number)->model;
  if (qp.state() != QpState::kInit) return {Status::kWrongState};
  if (remote_host >= kMaxHosts || std::max({remote_qp, send_psn, receive_psn}) > kMask24 ||
      !std::has_single_bit(mtu) || mtu < kSmallestMtu || mtu > profile.mtu ||
      std::max(timeout, rnr_timer) > 31 || std::max(retry_count, rnr_retry) > 7 ||
      traffic_class > UINT8_MAX) {
    return {Status::kBadArgument};
  }

  const auto read_depth = static_cast<uint8_t>(profile.limits.max_rd_atom);
  const ConnectionSettings settings = {
      .route = {.source = Ipv4AddressOf(nic_.host()),
                .destination = Ipv4AddressOf(static_cast<HostId>(remote_host)),
                .traffic_class = static_cast<uint8_t>(traffic_class),
                .hop_limit = kDefaultHopLimit},
      .remote_qp = static_cast<uint32_t>(remote_qp),
      .mtu = static_cast<uint32_t>(mtu),
      .first_send_psn = static_cast<uint32_t>(send_psn),
      .first_receive_psn = static_cast<uint32_t>(receive_psn),
      .remote_rights = {device::access::kAll},
      .timeout = static_cast<uint8_t>(timeout),
      .retry_count = static_cast<uint8_t>(retry_count),
      .rnr_retry = static_cast<uint8_t>(rnr_retry),
      .min_rnr_timer = static_cast<uint8_t>(rnr_timer),
      .max_reads_out = read_depth,
      .max_reads_in = read_depth};
  qp.Modify(QpState::kReadyToReceive, settings);
  qp.Modify(QpState::kReadyToSend, settings);
  return {};
}

Reply Firmware::QueryQp(const Arguments& arguments) {
  if (!qps_.contains(arguments[0])) return {Status::kNoSuchObject};
  return {.result = static_cast<uint64_t>(qps_.at(arguments[0])->model.state())};
}

void Firmware::Ring(uint64_t doorbell_register, uint64_t value) {
  if (!TryToRing(doorbell_register, value >> 32, static_cast<uint32_t>(value))) {
    raise_(device::cause::kBadDoorbell);
  }
}

bool Firmware::TryToRing(uint64_t doorbell_register, uint32_t queue, uint32_t count) {
  if (doorbell_register == device::reg::kCompletionDoorbell) {
    return cqs_.contains(queue) && cqs_.at(queue)->ring.Consume(count);
  }
  if (!qps_.contains(queue)) return false;
  Qp& qp = *qps_.at(queue);
  if (doorbell_register == device::reg::kSendDoorbell) {
    if (!qp.send_ring.Advance(count)) return false;
    qp.model.RingSendDoorbell(qp.send_ring.posted(), nic_.simulation().now());
  } else {
    if (!qp.receive_ring.Advance(count)) return false;
    qp.model.RingReceiveDoorbell();
  }
  return true;
}

}  // namespace fauxnic::systemc
