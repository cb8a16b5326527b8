#include "traces/scanner.h"

#include <array>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include <absl/strings/ascii.h>

namespace fauxnic::trace {
namespace {

constexpr uint8_t kNoDigit = 0xff;
constexpr auto kHexValues = [] {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::array<uint8_t, 256> values{};
  values.fill(kNoDigit);
  for (size_t i = 0; i < kDigits.size(); ++i) values[kDigits[i]] = i;
  return values;
}();

template <typename Word>
[[gnu::always_inline]] inline bool SameWord(const char* left, const char* right) {
  Word one = 0;
  Word other = 0;
  std::memcpy(&one, left, sizeof one);
  std::memcpy(&other, right, sizeof other);
  return one == other;
}

// The last word may overlap the one before.
template <typename Word>
[[gnu::always_inline]] inline bool SameWords(const char* at, std::string_view text) {
  const size_t last = text.size() - sizeof(Word);
  for (size_t i = 0; i < last; i += sizeof(Word)) {
    if (!SameWord<Word>(at + i, text.data() + i)) return false;
  }
  return SameWord<Word>(at + last, text.data() + last);
}

// The compiler would call memcmp for most of these, even where the text is a constant.
[[gnu::always_inline]] inline bool StartsWith(const char* at, std::string_view text) {
  if (text.size() >= sizeof(uint64_t)) return SameWords<uint64_t>(at, text);
  if (text.size() >= sizeof(uint32_t)) return SameWords<uint32_t>(at, text);
  if (text.size() >= sizeof(uint16_t)) return SameWords<uint16_t>(at, text);
  return SameWords<uint8_t>(at, text);
}

// Each function steps over what it names, or returns false. None takes a closing brace, and the
// text ends with one, so they needn't look for its end. Inlined, they compare with constants.
class Tokens {
 public:
  explicit Tokens(const char* start) : at_(start) {}

  const char* at() const { return at_; }

  [[gnu::always_inline]] bool Skip(std::string_view text) {
    if (!StartsWith(at_, text)) return false;
    at_ += text.size();
    return true;
  }
  [[gnu::always_inline]] bool SkipBetween(std::string_view before, std::string_view text,
                                          std::string_view after) {
    Tokens ahead = *this;
    if (!ahead.Skip(before) || !ahead.Skip(text) || !ahead.Skip(after)) return false;
    *this = ahead;
    return true;
  }

  [[gnu::always_inline]] bool Take(bool& value, Plain /*spelling*/) {
    value = Skip("true");
    return value || Skip("false");
  }
  template <std::unsigned_integral T>
  [[gnu::always_inline]] bool Take(T& value, Plain /*spelling*/) {
    const char* end = at_;
    uint64_t wide = 0;
    for (; absl::ascii_isdigit(*end); ++end) wide = wide * 10 + (*end - '0');
    const char* const start = std::exchange(at_, end);
    value = static_cast<T>(wide);
    // JSON allows no zero before another digit.
    const int most_digits = *start == '0' ? 1 : std::numeric_limits<uint64_t>::digits10;
    return end != start && end - start <= most_digits && std::in_range<T>(wide);
  }
  [[gnu::always_inline]] bool Take(uint64_t& value, Hex /*spelling*/) {
    constexpr int kMostDigits = 16;
    if (!Skip("\"0x")) return Take(value, Plain{});
    const char* end = at_;
    uint64_t wide = 0;
    const auto digit = [&] { return kHexValues[static_cast<uint8_t>(*end)]; };
    for (; digit() != kNoDigit; ++end) wide = wide << 4 | digit();
    const char* const start = std::exchange(at_, end);
    value = wide;
    return end != start && end - start <= kMostDigits && Skip("\"");
  }
  [[gnu::always_inline]] bool Take(Time& time, Plain spelling) {
    constexpr uint64_t kLatest = kLongestTrace / 1ns;
    uint64_t nanoseconds = 0;
    if (!Take(nanoseconds, spelling) || nanoseconds > kLatest) return false;
    time = std::chrono::nanoseconds(nanoseconds);
    return true;
  }
  [[gnu::always_inline]] bool Take(uint32_t& value, const OneOf& spelling) {
    if (!Skip("\"")) return Take(value, Plain{});
    for (const Name& name : spelling.names) {
      if (at_[name.text.size()] != '"' || !Skip(name.text)) continue;
      value = name.value;
      return Skip("\"");
    }
    return false;
  }
  [[gnu::always_inline]] bool Take(uint32_t& bits, const SetOf& spelling) {
    return TakeList([&] {
      uint32_t bit = 0;
      const bool taken = Take(bit, static_cast<const OneOf&>(spelling));
      bits |= bit;
      return taken;
    });
  }
  [[gnu::always_inline]] bool Take(Segments& segments, Plain spelling) {
    return TakeList([&] {
      Segment& segment = segments.emplace_back();
      return segments.size() <= kMaxSegments && Skip("[") && Take(segment.address, Hex{}) &&
             Skip(",") && Take(segment.length, spelling) && Skip(",") &&
             Take(segment.key, spelling) && Skip("]");
    });
  }
  static bool Take(Payload& /*data*/, Plain /*spelling*/) { return false; }
  template <typename T>
  [[gnu::always_inline]] bool Take(std::optional<T>& value, const auto& spelling) {
    return Take(value.emplace(), spelling);
  }

 private:
  [[gnu::always_inline]] bool TakeList(auto take_item) {
    if (!Skip("[")) return false;
    while (take_item()) {
      if (!Skip(",")) return Skip("]");
    }
    return false;
  }

  const char* at_;
};

// A key that is unknown, repeated or out of order is left over at the end.
template <typename Line>
struct FieldScanner {
  [[gnu::always_inline]] void Uses(std::string_view key, auto member, Kind /*kind*/) {
    Required(key, member);
    sound = sound && line.*member != kNoHandle;
  }
  [[gnu::always_inline]] void MayUse(std::string_view key, auto member, Kind /*kind*/) {
    Optional(key, member);
  }
  template <typename Spelling = Plain>
  [[gnu::always_inline]] void Required(std::string_view key, auto member,
                                       const Spelling& spelling = {}) {
    if (!Optional(key, member, spelling)) sound = false;
  }
  // Returns whether it is there.
  template <typename Spelling = Plain>
  [[gnu::always_inline]] bool Optional(std::string_view key, auto member,
                                       const Spelling& spelling = {}) {
    if (!tokens.SkipBetween(",\"", key, "\":")) return false;
    if (!tokens.Take(line.*member, spelling)) sound = false;
    return true;
  }

  Tokens& tokens;
  Line& line;
  bool sound = true;
};

template <typename Line>
bool ScanFields(Tokens& tokens, Line& line) {
  FieldScanner<Line> scanner{tokens, line};
  Line::Describe(scanner);
  return scanner.sound;
}

template <typename Line, typename... Others>
bool ScanFromOp(Tokens& tokens, Record& record) {
  if (tokens.SkipBetween(R"("op":")", Line::kOp, "\"")) {
    record.process = record.thread = record.error = 0;
    static const Line blank;  // Copying it is faster than clearing so many bytes.
    return ScanFields(tokens, record) && ScanFields(tokens, record.body.emplace<Line>(blank));
  }
  if constexpr (sizeof...(Others) > 0) return ScanFromOp<Others...>(tokens, record);
  return false;
}

}  // namespace

[[gnu::flatten]] bool ScanAsWritten(std::string_view text, Record& record) {
  if (!text.ends_with('}')) return false;
  Tokens tokens(&text.front());
  Time time = record.time;
  if (!tokens.Skip("{")) return false;
  if (tokens.Skip(R"("t":)") && !(tokens.Take(time, Plain{}) && tokens.Skip(","))) return false;
  if (!ScanFromOp<PostSend, Completion, PostRecv, ModelEvent, ArmCq, CqEvent>(tokens, record) ||
      tokens.at() != &text.back()) {
    return false;
  }
  record.time = time;
  return true;
}

}  // namespace fauxnic::trace
