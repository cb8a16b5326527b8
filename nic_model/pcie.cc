#include "nic_model/pcie.h"

#include <algorithm>
#include <array>
#include <bit>

namespace fauxnic {
namespace {

// Framing, sequence number, header and CRC. A request has a 64-bit address.
constexpr uint64_t kRequestOverhead = 24;
constexpr uint64_t kCompletionOverhead = 20;
constexpr uint64_t kWriteCombiningSize = 64;
constexpr int kFractionBits = 16;

// The bytes on the link for a payload that is cut into packets. `largest` is a power of two.
constexpr uint64_t Framed(uint64_t bytes, uint64_t largest, uint64_t overhead) {
  return bytes + (((bytes + largest - 1) >> std::countr_zero(largest)) * overhead);
}

}  // namespace

Rate LinkRateOf(const Profile::Pcie& pcie) {
  constexpr std::array kLaneRates = {
      0.0, 2.5e9 * 8 / 10, 5e9 * 8 / 10, 8e9 * 128 / 130, 16e9 * 128 / 130, 32e9 * 128 / 130};
  return Rate::BitsPerSecond(
      static_cast<uint64_t>(kLaneRates[pcie.generation] * pcie.lanes * pcie.efficiency));
}

Rate WriteRateOf(const Profile::Pcie& pcie, uint32_t size) {
  return Rate::BitsPerSecond(LinkRateOf(pcie).bits_per_second() * size /
                             Framed(size, pcie.max_payload, kRequestOverhead));
}

Pcie::Pcie(const EventQueue& events, const Profile::Pcie& settings)
    : events_(events), settings_(settings), reads_(settings.outstanding_reads) {
  Throttle(std::nullopt);
}

void Pcie::Throttle(std::optional<Rate> rate) {
  if (settings_.generation > 0)
    rate = std::min(rate.value_or(LinkRateOf(settings_)), LinkRateOf(settings_));
  byte_time_ = rate ? rate->TimeFor(1 << kFractionBits).count() : 0;
}

Time Pcie::OnWire(uint64_t bytes) const { return Time((bytes * byte_time_) >> kFractionBits); }

// Every read has the same latency, so its completions can contend now as they would then.
Time Pcie::TimeRead(uint64_t bytes) {
  const Time now = events_.now();
  const Time request = OnWire(kRequestOverhead);
  const Time latency = request + settings_.read_latency;
  Time done = now;
  const auto ask = [&](uint64_t size, int64_t count) {
    const Time data = OnWire(Framed(size, settings_.max_payload, kCompletionOverhead));
    to_host_.ServeFirst(now, count * request);
    Time link_free_at = from_host_.Serve(now, count * data) - (count * data);
    while (count > 0) {
      for (Time& slot : reads_.Take(count)) {
        slot = done = std::max(done, std::max(slot, link_free_at) + data + latency);
        link_free_at += data;
        --count;
      }
    }
  };
  const uint64_t whole = bytes >> std::countr_zero(settings_.max_read_request);
  const uint64_t rest = bytes - (whole * settings_.max_read_request);
  if (whole > 0) ask(settings_.max_read_request, static_cast<int64_t>(whole));
  if (rest > 0) ask(rest, 1);
  return done - now;
}

Time Pcie::TimeWrite(uint64_t bytes) {
  const Time now = events_.now();
  return to_host_.Serve(now, OnWire(Framed(bytes, settings_.max_payload, kRequestOverhead))) - now;
}

Time Pcie::TimePush(uint64_t bytes) {
  const Time now = events_.now();
  const Time work = OnWire(Framed(bytes, kWriteCombiningSize, kRequestOverhead));
  return from_host_.ServeFirst(now, work) + settings_.write_latency - now;
}

}  // namespace fauxnic
