// A congestion control: each notice cuts the rate by a fraction, and it climbs back at a steady
// slope.
//
//   c++ -std=c++20 -O2 -shared -fPIC -I PREFIX/include aimd.cc -o aimd.so
//   fauxnic sim S.toml --plugin aimd.so --set pacing.congestion_control=aimd

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include <fauxnic/plugin.h>

namespace {

using fauxnic::Rate;
using fauxnic::Time;
using namespace std::chrono_literals;

class Aimd final : public fauxnic::CongestionControl {
 public:
  // These become the keys pacing.aimd.cut and pacing.aimd.climb.
  struct Settings {
    void Declare(fauxnic::Parameters& parameters) {
      parameters.Number("cut", cut, 0, 1);
      parameters.Duration("climb", climb, 1us, 10s);
    }

    double cut = 0.25;
    Time climb = 20ms;  // From nothing to the port's rate.
  };

  Aimd(const Settings& settings, const Context& context)
      : settings_(settings), port_rate_(static_cast<double>(context.port_rate.bits_per_second())) {}

  Signals signals() const override { return {.notice_interval = 50us}; }

  fauxnic::Allowance allowance() const override {
    return {.rate = Rate::BitsPerSecond(static_cast<uint64_t>(share_ * port_rate_)),
            .window_bytes = {}};
  }

  void OnSent(Time now, uint32_t /*wire_bytes*/) override { ClimbUntil(now); }

  void OnCongestionNotice(Time now) override {
    ClimbUntil(now);
    share_ = std::max(kLeastShare, share_ * (1 - settings_.cut));
  }

 private:
  static constexpr double kLeastShare = 0.001;

  void ClimbUntil(Time now) {
    const std::chrono::duration<double> passed = now - std::exchange(climbed_until_, now);
    share_ = std::min(1.0, share_ + (passed / settings_.climb));
  }

  const Settings& settings_;
  double port_rate_;
  double share_ = 1;  // Of the port.
  Time climbed_until_{};
};

}  // namespace

FAUXNIC_PLUGIN(registry) { registry.Add<Aimd>("aimd"); }
