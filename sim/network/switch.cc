#include "sim/network/switch.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace fauxnic {
namespace {

constexpr uint64_t kPauseAbove = uint64_t{256} << 10;
constexpr uint64_t kResumeBelow = uint64_t{192} << 10;

}  // namespace

class Switch::SwitchPort final : public Endpoint {
 public:
  SwitchPort(Switch& owner, HostId host, Link& downlink)
      : switch_(owner),
        host_(host),
        downlink_(downlink),
        queue_(owner.simulation_.events, [this](Queued queued) { Depart(std::move(queued)); }) {}

  void OnPacket(PacketPtr packet) override {
    const std::optional<HostId> host = HostAt(packet->route.destination);
    if (!host || *host >= switch_.ports_.size()) {
      switch_.simulation_.Drop(*packet, DropReason::kNoRoute);
      return;
    }
    switch_.ports_[*host]->Enqueue(std::move(packet), *this);
  }

  // A NIC takes packets as fast as they come, so it never asks.
  void OnPause(bool /*paused*/) override {}

 private:
  struct Queued {
    PacketPtr packet;
    SwitchPort* ingress = nullptr;
  };

  void Enqueue(PacketPtr packet, SwitchPort& ingress) {
    const Time now = switch_.simulation_.now();
    if (queued_packets_ == 0 && free_at_ <= now) {
      free_at_ = downlink_.Send(std::move(packet));
      return;
    }
    const Time start = std::max(free_at_, now);
    free_at_ = start + downlink_.rate().TimeFor(packet->wire_size);
    ingress.Charge(packet->wire_size);
    ++queued_packets_;
    queue_.Push(start, {.packet = std::move(packet), .ingress = &ingress});
  }

  void Depart(Queued queued) {
    --queued_packets_;
    queued.ingress->Refund(queued.packet->wire_size);
    downlink_.Send(std::move(queued.packet));
  }

  void Charge(uint32_t bytes) {
    bytes_brought_in_ += bytes;
    if (bytes_brought_in_ <= kPauseAbove || std::exchange(pausing_, true)) return;
    switch_.simulation_.Emit(event::PortPaused{.host = host_});
    downlink_.SendPause(true);
  }

  void Refund(uint32_t bytes) {
    bytes_brought_in_ -= bytes;
    if (bytes_brought_in_ < kResumeBelow && std::exchange(pausing_, false)) {
      downlink_.SendPause(false);
    }
  }

  Switch& switch_;
  HostId host_;
  Link& downlink_;
  DelayLine<Queued> queue_;
  uint64_t queued_packets_ = 0;
  Time free_at_{};  // When all that is queued will have left.
  uint64_t bytes_brought_in_ = 0;
  bool pausing_ = false;
};

Switch::Switch(Simulation& simulation) : simulation_(simulation) {}

Switch::~Switch() = default;

Endpoint& Switch::AddPort(Link& downlink) {
  const auto host = static_cast<HostId>(ports_.size());
  return *ports_.emplace_back(std::make_unique<SwitchPort>(*this, host, downlink));
}

}  // namespace fauxnic
