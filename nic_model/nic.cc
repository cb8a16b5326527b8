#include "nic_model/nic.h"

#include <memory>
#include <utility>

#include "nic_model/queue_pair.h"
#include "transport/psn.h"
#include "transport/roce_codec.h"

namespace fauxnic {
namespace {

// Lower numbers are for management, and the highest means multicast.
constexpr uint32_t kFirstQpNumber = 0x11;
constexpr uint32_t kLastQpNumber = kMask24 - 1;

}  // namespace

IpAddress GidOf(HostId host, uint32_t index) {
  return index < 2 ? Ipv4AddressOf(host) : Ipv6AddressOf(host);
}

// Hosts start at different QP numbers, so that a program that swaps two is found out.
Nic::Nic(Simulation& simulation, HostId host, const Profile& profile, Port& port)
    : simulation_(simulation),
      host_(host),
      profile_(profile),
      port_(port),
      mmu_(RandomStream(simulation.seed, "mmu", host)),
      dma_(simulation, profile.timing),
      transmitter_(simulation, profile.timing, dma_, port, std::make_unique<RoundRobinScheduler>()),
      next_qp_number_(kFirstQpNumber + (host << 8)) {}

// Numbers are reused as late as possible, so that stray packets find nobody.
uint32_t Nic::Attach(QueuePair& qp) {
  while (true) {
    const uint32_t number = next_qp_number_;
    next_qp_number_ = number < kLastQpNumber ? number + 1 : kFirstQpNumber;
    if (queue_pairs_.emplace(number, &qp).second) return number;
  }
}

void Nic::Detach(const QueuePair& qp) {
  totals_.requests_executed += qp.counters().requests_executed;
  queue_pairs_.erase(qp.number());
}

void Nic::OnPacket(PacketPtr packet) {
  const auto found = queue_pairs_.find(packet->destination_qp);
  if (!IsIntact(*packet)) {
    Drop(*packet, DropReason::kBadChecksum);
  } else if (found == queue_pairs_.end()) {
    Drop(*packet, DropReason::kUnknownQp);
  } else {
    found->second->OnPacket(std::move(packet));
  }
}

// Only a damaged packet is worth serialising. One hit in a field that no checksum covers passes.
bool Nic::IsIntact(const Packet& packet) {
  return packet.damaged_bit == 0 || DecodeFrame(EncodeFrame(packet, {}), simulation_.packets).ok();
}

void Nic::Drop(const Packet& packet, DropReason reason) {
  if (reason == DropReason::kWrongQueueKey) ++totals_.queue_key_violations;
  simulation_.Drop(packet, reason);
}

MemoryRegion::~MemoryRegion() {
  nic_.dma().SettleAll();
  nic_.mmu().Deregister(key_);
}

}  // namespace fauxnic
