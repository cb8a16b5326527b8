#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nic_model/jetty/jetty.h"
#include "nic_model/jetty/switchboard.h"
#include "tests/support/model_rig.h"

namespace fauxnic::test {

// A program with a jetty, on a JFR of its own.
class JettyPeer final : public ModelProgram {
 public:
  JettyPeer(Nic& host_nic, const JfsSettings& sending, const TargetSettings& receiving,
            size_t buffer_size)
      : ModelProgram(host_nic, buffer_size),
        jfr(nic, receive_queue, receiving),
        number_(nic.switchboard().FreeNumber().value()) {
    jetty.emplace(nic, Parts(number_), sending, jfr, cq);
    FillBuffer(jetty->id().serial);
  }

  Jfs::Parts Parts(uint32_t number) {
    return {number,    "RM", domain,
            send_ring, cq,   [this](AsyncEvent event) { events.push_back(event); }};
  }
  uint32_t number() const override { return number_; }
  const QpCounters& counters() const { return jetty->counters(); }

  // Markers count as -1.
  std::vector<int> SendOrder() const {
    std::vector<int> ids;
    ids.reserve(completed.sends.size());
    for (const Completion& sent : completed.sends) {
      ids.push_back(sent.marker == Marker::kNone ? static_cast<int>(sent.id) : -1);
    }
    return ids;
  }

  Jfr jfr;
  std::optional<Jetty> jetty;

 private:
  void RingDoorbell() override {
    jetty->RingDoorbell(send_ring.posted.size(), nic.simulation().now());
  }

  uint32_t number_;
};

class JettyRig : public ModelRig {
 public:
  static constexpr uint32_t kMtu = 1024;
  static constexpr Time kGiveUp = 20ms;

  explicit JettyRig(std::vector<std::string> settings = {})
      : ModelRig(WithMtu(std::move(settings))) {
    sending.timeout = kGiveUp;
  }

  JettyPeer& AddJetty(HostId host, size_t buffer_size = 1 << 18) {
    return *jetties_.emplace_back(
        std::make_unique<JettyPeer>(fabric.nic(host), sending, receiving, buffer_size));
  }

  // Loses every packet until it is called with false.
  void Cut(bool cut = true) {
    fate_of = [cut](const Packet& /*packet*/) { return PacketFate{.lost = cut}; };
  }

  // For the jetties that are added afterwards.
  JfsSettings sending;
  TargetSettings receiving;

 private:
  static std::vector<std::string> WithMtu(std::vector<std::string> settings) {
    settings.insert(settings.begin(), "nic.mtu=" + std::to_string(kMtu));
    return settings;
  }

  std::vector<std::unique_ptr<JettyPeer>> jetties_;
};

}  // namespace fauxnic::test
