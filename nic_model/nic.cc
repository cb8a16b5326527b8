#include "nic_model/nic.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "nic_model/jetty/switchboard.h"
#include "nic_model/queue_pair.h"
#include "transport/roce_codec.h"

namespace fauxnic {
namespace {

void Add(const QpCounters& more, QpCounters& sum) {
  using Fields = std::array<uint64_t, sizeof(QpCounters) / sizeof(uint64_t)>;
  auto sums = std::bit_cast<Fields>(sum);
  const auto terms = std::bit_cast<Fields>(more);
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i];
  sum = std::bit_cast<QpCounters>(sums);
}

}  // namespace

IpAddress GidOf(HostId host, uint32_t index) {
  return index < 2 ? Ipv4AddressOf(host) : Ipv6AddressOf(host);
}

// Hosts start at different QP numbers, so that a program that swaps two is found out.
Nic::Nic(Simulation& simulation, HostId host, const Profile& profile,
         const PacingPolicies& policies, Port& port)
    : simulation_(simulation),
      host_(host),
      profile_(profile),
      port_(port),
      cycle_(profile.cycle()),
      receive_buffer_(simulation.events, profile.receive.buffer, port),
      pcie_(simulation.events, profile.pcie),
      contexts_(simulation, host, CacheKind::kContexts, profile.context_cache, pcie_),
      translations_(simulation, host, CacheKind::kTranslations, profile.translation_cache, pcie_),
      mmu_(simulation, host, profile.host, translations_),
      receive_pipeline_(profile, profile.receive.packet_cycles, profile.receive.latency_cycles,
                        contexts_),
      transmitter_(simulation, profile, policies, contexts_, dma_, port),
      queue_pairs_(host << 8),
      policies_(policies),
      rate_table_(profile.pacer.rate_table, policies.holds_rates && profile.pacer.rate_table > 0
                                                ? std::optional(port.rate())
                                                : std::nullopt) {}

Nic::~Nic() = default;

Switchboard& Nic::switchboard() {
  if (!switchboard_) switchboard_ = std::make_unique<Switchboard>(*this);
  return *switchboard_;
}

std::unique_ptr<CongestionAgent> Nic::MakeCongestionAgent(uint32_t mtu) const {
  if (!policies_.congestion_control) return nullptr;
  return std::make_unique<CongestionAgent>(
      policies_.congestion_control->Make(
          {.port_rate = port_rate(), .mtu = mtu, .base_round_trip = policies_.base_round_trip}),
      port_rate(), policies_.most_switches);
}

void Nic::AddContext() {
  totals_.most_contexts = std::max(totals_.most_contexts, ++totals_.contexts);
}

void Nic::Retire(const QpCounters& counters, bool of_program) {
  if (of_program) totals_.requests_executed += counters.requests_executed;
  Add(counters, counters_of_destroyed_);
}

uint32_t Nic::Attach(QueuePair& qp, bool management) {
  AddContext();
  return queue_pairs_.Add(qp, management);
}

void Nic::Detach(const QueuePair& qp) {
  --totals_.contexts;
  Retire(qp.counters(), qp.number() != QpTable::kManagement);
  queue_pairs_.Remove(qp.number());
  recent_ = {};
}

QueuePair* Nic::FindQp(uint32_t number) const {
  const QpTable::Slot& slot = queue_pairs_.SlotOf(number);
  return slot.number == number ? slot.qp : nullptr;
}

std::vector<QueuePair*> Nic::ProgramsQps() const {
  std::vector<QueuePair*> all;
  queue_pairs_.ForEach([&all](QueuePair& qp) {
    if (qp.number() != QpTable::kManagement) all.push_back(&qp);
  });
  return all;
}

// The flushes come first, so that whoever hears the event finds them.
bool Nic::Crash() {
  const std::vector<QueuePair*> qps = ProgramsQps();
  constexpr std::string_view kCause = "an injected fault crashed the device";
  for (QueuePair* qp : qps) qp->Break(kCause);
  const bool had_jetties = switchboard_ && switchboard_->Break(std::nullopt, kCause);
  for (const AsyncEventHandler* listener : listeners_) (*listener)(AsyncEvent::kDeviceFatal);
  return !qps.empty() || had_jetties || !listeners_.empty();
}

void Nic::SetPortUp(bool up) {
  if (std::exchange(port_up_, up) == up) return;
  for (const AsyncEventHandler* listener : listeners_) {
    (*listener)(up ? AsyncEvent::kPortActive : AsyncEvent::kPortError);
  }
}

void Nic::AllowLateStores() {
  if (simulation_.latitude == nullptr || late_stores_) return;
  late_stores_ = std::make_unique<LateStores>(simulation_, dma_, profile_.pcie.max_payload);
}

void Nic::Settle() {
  dma_.SettleAll();
  if (late_stores_) late_stores_->LandAll();
}

QpCounters Nic::SumOfCounters() const {
  QpCounters sum = counters_of_destroyed_;
  queue_pairs_.ForEach([&sum](const QueuePair& qp) { Add(qp.counters(), sum); });
  if (!switchboard_) return sum;
  for (const QpCounters* counters : switchboard_->counters()) Add(*counters, sum);
  return sum;
}

QueuePair* Nic::Find(const Packet& packet) {
  const bool response = OpcodeOf(packet).is_response();
  QpTable::Slot& recent = recent_[response ? 1 : 0];
  if (recent.number != packet.destination_qp) {
    const QpTable::Slot& slot = queue_pairs_.SlotOf(packet.destination_qp);
    if (slot.qp == nullptr || slot.number != packet.destination_qp) return nullptr;
    slot.qp->half(response).footprint.Follow(Footprint::kTableSlot, &slot);
    recent = slot;
  }
  return recent.qp;
}

void Nic::Anticipate(const Packet& packet, int round) const {
  const bool response = OpcodeOf(packet).is_response();
  const QpTable::Slot& recent = recent_[response ? 1 : 0];
  if (recent.qp == nullptr || recent.number != packet.destination_qp) return;
  if (!response) transmitter_.AnticipateUnpaced(round);
  const PacedFlow& half = recent.qp->half(response);
  if (round == 1) {
    Prefetch(&half);
  } else {
    simulation_.events.prefetches().Add(half.footprint);
  }
}

void Nic::OnPacket(PacketPtr packet) {
  ++arrivals_.packets;
  arrivals_.wire_bytes += packet->wire_size;
  QueuePair* const qp = Find(*packet);
  if (!receive_buffer_.HasRoomFor(packet->wire_size)) {
    Drop(*packet, DropReason::kReceiveBufferFull);
  } else if (!IsIntact(*packet)) {
    Drop(*packet, DropReason::kBadChecksum);
  } else if (Switchboard::Takes(*packet)) {
    const uint32_t size = packet->wire_size;
    receive_buffer_.Hold(size, switchboard().OnPacket(std::move(packet)));
  } else if (qp == nullptr) {
    Distribute(*packet);
  } else if (packet->opcode == kCongestionNoticeOpcode) {
    receive_pipeline_.Pass(simulation_.now(), {.queue = qp->id().serial});
    qp->OnCongestionNotice(*packet);
  } else {
    const uint32_t size = packet->wire_size;
    receive_buffer_.Hold(size, Process(std::move(packet), *qp));
  }
}

void Nic::Join(const IpAddress& group, QueuePair& qp) {
  groups_[group].push_back(&qp);
  port_.SetMembership(group, true);
}

void Nic::Leave(const IpAddress& group, const QueuePair& qp) {
  std::erase(groups_[group], &qp);
  if (!groups_[group].empty()) return;
  groups_.erase(group);
  port_.SetMembership(group, false);
}

// A packet that names none of our queue pairs may be for a group of them.
void Nic::Distribute(const Packet& packet) {
  const auto group = groups_.find(packet.route.destination);
  if (group == groups_.end() || packet.destination_qp != QpTable::kMulticast) {
    Drop(packet, DropReason::kUnknownQp);
    return;
  }
  Time done_at{};
  for (QueuePair* member : group->second) {
    done_at = std::max(done_at, Process(simulation_.packets.Clone(packet), *member));
  }
  receive_buffer_.Hold(packet.wire_size, done_at);
}

Time Nic::Process(PacketPtr packet, QueuePair& qp) {
  return Process(std::move(packet), qp.id(), {.queue = qp.id().serial},
                 [&qp](PacketPtr taken, Time at) { qp.OnPacket(std::move(taken), at); });
}

// Only a damaged packet is worth serialising. One hit in a field that no checksum covers passes.
bool Nic::IsIntact(const Packet& packet) {
  return packet.damaged_bit == 0 || DecodeFrame(EncodeFrame(packet, {}), simulation_.packets).ok();
}

void Nic::Drop(const Packet& packet, DropReason reason) {
  if (reason == DropReason::kWrongQueueKey) ++totals_.queue_key_violations;
  if (reason == DropReason::kBadChecksum) ++totals_.damaged_packets;
  if (reason == DropReason::kReceiveBufferFull) ++totals_.overruns;
  simulation_.Drop(packet, reason);
}

MemoryRegion::MemoryRegion(Nic& nic, const Region& region)
    : nic_(nic), key_(nic.mmu().Register(region)) {
  Announce();
}

void MemoryRegion::Reregister(const Region& region) {
  nic_.Settle();
  nic_.mmu().Reregister(key_, region);
  Announce();
}

// Only pinned pages have frames from the start.
void MemoryRegion::Announce() const {
  if (region().relaxed) nic_.AllowLateStores();
  if (region().backing != Backing::kPinned) return;
  nic_.simulation().Emit(event::RegionRegistered{
      .host = nic_.host(),
      .key = key_,
      .first_page = pages().first_page(),
      .page_size = pages().page_size(),
      .page_count = pages().page_count(),
      .frame_of = [this](uint64_t index) { return pages().FrameOf(index); }});
}

Time MemoryRegion::registration_time() const {
  const Profile::Host& host = nic_.profile().host;
  if (region().backing != Backing::kPinned) return host.registration;
  return host.registration +
         (host.registration_per_page * static_cast<int64_t>(pages().page_count()));
}

MemoryRegion::~MemoryRegion() {
  nic_.Settle();
  nic_.mmu().Deregister(key_);
}

// A bind chooses its key's variant, so one that is still queued would take the entry's next window.
MemoryWindow::~MemoryWindow() {
  nic_.queue_pairs_.ForEach([this](QueuePair& qp) { qp.RevokeBinds(first_key_); });
  nic_.Settle();
  nic_.mmu().Deregister(first_key_);
}

}  // namespace fauxnic
