#include "sim/tlm/ethernet_port.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "sim/network/link.h"
#include "sim/tlm/pause_frame.h"
#include "transport/roce_codec.h"

namespace fauxnic::systemc {
namespace {

constexpr size_t kShortestFrame = 60;
constexpr uint32_t kPauseWireSize = 84;

// The cable that comes in is taken to be like the one that goes out.
std::optional<uint64_t> HeadroomIn(const Config& config) {
  const NetworkConfig& network = config.network;
  if (!network.pfc.enabled) return std::nullopt;
  return HeadroomFor({.rate = network.link_rate, .delay = network.link_delay}, network.switch_delay,
                     config.nic.mtu);
}

}  // namespace

EthernetPort::EthernetPort(Simulation& simulation, HostId host, const Config& config, Wire& wire)
    : simulation_(simulation),
      address_(MacAddressOf(host)),
      rate_(config.network.link_rate),
      delay_(config.network.link_delay),
      headroom_(HeadroomIn(config)),
      wire_(wire),
      pause_renewal_(simulation.events, [this] { SendPause(pausing_, true); }) {
  for (uint8_t priority = 0; priority < kPriorityCount; ++priority) {
    pause_ends_.emplace_back(simulation.events, [this, priority] { ObeyPause(priority, 0); });
  }
}

Time EthernetPort::Send(PacketPtr packet) {
  const Time duration = rate_.TimeFor(packet->wire_size);
  free_at_ = simulation_.now() + duration;
  // If a DMA target has held the model up, frames are late, but never closer than the rate allows.
  last_arrival_ = std::max({free_at_ + delay_, wire_.AwaitPlatform(), last_arrival_ + duration});
  const HostId destination = HostAt(packet->route.destination).value_or(0);
  Emit(EncodeFrame(*packet, {.destination = MacAddressOf(destination), .source = address_}),
       last_arrival_);
  return free_at_;
}

// As on a Link, the frame waits only for the packet that is leaving, and delays none. The NIC's
// pause lasts until it is lifted, so the frame's is renewed in good time.
void EthernetPort::SendPause(Priorities priorities, bool paused) {
  const Time now = simulation_.now();
  const Time sent = std::max(free_at_, now) + rate_.TimeFor(kPauseWireSize);
  Emit(EncodePauseFrame(address_, priorities, paused ? kLongestPause : 0),
       std::max(sent + delay_, wire_.AwaitPlatform()));
  pausing_ = paused ? pausing_ | priorities : pausing_ & ~priorities;
  if (pausing_ == 0) {
    pause_renewal_.Cancel();
  } else {
    pause_renewal_.SetNoLaterThan(now + LengthOfPause(kLongestPause / 2));
  }
}

void EthernetPort::Emit(std::vector<std::byte> frame, Time arrival) {
  frame.resize(std::max(frame.size(), kShortestFrame));
  wire_.Carry(std::move(frame), arrival);
}

std::optional<std::function<void()>> EthernetPort::Parse(std::span<const std::byte> frame) {
  if (const std::optional<PauseTimes> times = DecodePauseFrame(frame)) {
    return [this, times = *times] {
      for (size_t priority = 0; priority < times.size(); ++priority) {
        if (const std::optional<uint16_t> quanta = times[priority]) ObeyPause(priority, *quanta);
      }
    };
  }
  absl::StatusOr<DecodedFrame> decoded = DecodeFrame(frame, simulation_.packets);
  if (!decoded.ok()) return std::nullopt;
  // A std::function must be copyable.
  return [this, shared = std::make_shared<DecodedFrame>(*std::move(decoded))] {
    if (shared->macs.destination == address_) nic_->OnPacket(std::move(shared->packet));
  };
}

void EthernetPort::ObeyPause(uint8_t priority, uint16_t quanta) {
  pause_ends_[priority].Set(quanta == 0 ? kNever : simulation_.now() + LengthOfPause(quanta));
  nic_->OnPause(Only(priority), quanta != 0);
}

Time EthernetPort::LengthOfPause(uint16_t quanta) const {
  return rate_.TimeFor(kPauseQuantumBytes) * quanta;
}

}  // namespace fauxnic::systemc
