#include "sim/tlm/pause_frame.h"

namespace fauxnic::systemc {
namespace {

// Every field is a whole number of 16-bit words, so these count words.
constexpr size_t kTypeAt = 6;
constexpr size_t kOpcodeAt = 7;
constexpr size_t kPrioritiesAt = 8;
constexpr size_t kTimesAt = 9;

constexpr MacAddress kNeighbour = {0x01, 0x80, 0xc2, 0x00, 0x00, 0x01};
constexpr uint16_t kMacControl = 0x8808;
constexpr uint16_t kPriorityPause = 0x0101;

}  // namespace

std::vector<std::byte> EncodePauseFrame(const MacAddress& source, Priorities priorities,
                                        uint16_t quanta) {
  std::vector<std::byte> frame;
  for (const MacAddress& address : {kNeighbour, source}) {
    for (const uint8_t byte : address) frame.push_back(std::byte{byte});
  }
  const auto add_word = [&](uint16_t word) {
    frame.push_back(static_cast<std::byte>(word >> 8));
    frame.push_back(static_cast<std::byte>(word));
  };
  add_word(kMacControl);
  add_word(kPriorityPause);
  add_word(priorities);
  for (uint8_t priority = 0; priority < kPriorityCount; ++priority) {
    add_word((priorities & Only(priority)) != 0 ? quanta : 0);
  }
  return frame;
}

std::optional<PauseTimes> DecodePauseFrame(std::span<const std::byte> frame) {
  const auto word = [&](size_t at) {
    return static_cast<uint16_t>(std::to_integer<int>(frame[2 * at]) << 8 |
                                 std::to_integer<int>(frame[(2 * at) + 1]));
  };
  PauseTimes times;
  if (frame.size() / 2 < kTimesAt + times.size() || word(kTypeAt) != kMacControl ||
      word(kOpcodeAt) != kPriorityPause) {
    return std::nullopt;
  }
  for (size_t priority = 0; priority < times.size(); ++priority) {
    if ((word(kPrioritiesAt) >> priority & 1) != 0) times[priority] = word(kTimesAt + priority);
  }
  return times;
}

}  // namespace fauxnic::systemc
