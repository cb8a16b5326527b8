#include "traces/parser.h"

#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <limits>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include "core/address_text.h"
#include "core/schema.h"
#include "traces/line_source.h"

namespace fauxnic::trace {
namespace {

static_assert(LineSource::kPadding >= simdjson::SIMDJSON_PADDING);

using Element = simdjson::dom::element;

// Each Take returns false if the JSON isn't what the Wanted beside it describes.

bool Take(Element json, bool& value, Plain /*spelling*/) { return json.get(value) == 0; }
std::string Wanted(bool /*value*/, Plain /*spelling*/) { return "true or false"; }

bool TakeHex(Element json, uint64_t& value) {
  std::string_view text;
  if (json.get(text) != 0 || !text.starts_with("0x")) return false;
  const auto [end, error] = std::from_chars(text.begin() + 2, text.end(), value, 16);
  return error == std::errc() && end == text.end();
}

template <std::integral T>
bool Take(Element json, T& value, std::convertible_to<Plain> auto /*spelling*/) {
  std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t> wide = 0;
  bool taken = json.get(wide) == 0;
  if constexpr (std::is_unsigned_v<T>) taken = taken || TakeHex(json, wide);
  // Many programs write 8 as 8.0, which is exact below this.
  if (double real = 0; !taken && json.get(real) == 0 && real >= 0 && real < 0x1p53) {
    wide = static_cast<decltype(wide)>(real);
    taken = static_cast<double>(wide) == real;
  }
  value = static_cast<T>(wide);
  return taken && std::in_range<T>(wide);
}
template <std::integral T>
std::string Wanted(T /*value*/, Plain /*spelling*/) {
  return absl::StrCat("a whole number from ", +std::numeric_limits<T>::min(), " to ",
                      +std::numeric_limits<T>::max());
}

bool Take(Element json, uint64_t& value, Hex /*spelling*/) { return Take(json, value, Plain{}); }
std::string Wanted(uint64_t /*value*/, Hex /*spelling*/) {
  return "a whole number of 64 bits, or one like \"0x7f00\"";
}

bool Take(Element json, Time& time, Plain /*spelling*/) {
  double nanoseconds = 0;
  if (json.get(nanoseconds) != 0 || nanoseconds < 0 || nanoseconds > InNanoseconds(kLongestTrace))
    return false;
  time = std::chrono::nanoseconds(std::llround(nanoseconds));
  return true;
}
std::string Wanted(Time /*time*/, Plain /*spelling*/) {
  return "a number of nanoseconds, within 50 days";
}

bool Take(Element json, uint32_t& value, const OneOf& spelling) {
  std::string_view text;
  const std::optional<uint32_t> named = json.get(text) == 0 ? spelling.Find(text) : std::nullopt;
  value = named.value_or(0);
  return named || Take(json, value, Plain{});
}
std::string Wanted(uint32_t /*value*/, const OneOf& spelling) {
  std::string text = "one of";
  for (const Name& name : spelling.names) ((text += ' ') += name.text) += ',';
  return text + " or a number";
}

bool Take(Element json, uint32_t& bits, const SetOf& spelling) {
  simdjson::dom::array list;
  if (json.get(list) != 0) return Take(json, bits, static_cast<const OneOf&>(spelling));
  bits = 0;
  for (const Element item : list) {
    uint32_t bit = 0;
    if (!Take(item, bit, static_cast<const OneOf&>(spelling))) return false;
    bits |= bit;
  }
  return true;
}
std::string Wanted(uint32_t bits, const SetOf& spelling) {
  return "a list, each " + Wanted(bits, static_cast<const OneOf&>(spelling));
}

bool Take(Element json, std::string& value, Plain /*spelling*/) {
  std::string_view text;
  if (json.get(text) != 0) return false;
  value = text;
  return true;
}
std::string Wanted(const std::string& /*value*/, Plain /*spelling*/) { return "a string"; }

bool Take(Element json, IpAddress& address, Plain /*spelling*/) {
  std::string text;
  const std::optional<IpAddress> parsed =
      Take(json, text, Plain{}) ? ParseAddress(text) : std::nullopt;
  address = parsed.value_or(IpAddress{});
  return parsed.has_value();
}
std::string Wanted(const IpAddress& /*address*/, Plain /*spelling*/) {
  return "an IPv4 or IPv6 address";
}

bool Take(Element json, Payload& data, Plain /*spelling*/) {
  std::string text;
  if (!Take(json, text, Plain{}) || text.size() % 2 != 0 || text.size() > 2 * kMaxPayloadKept ||
      !std::ranges::all_of(text, absl::ascii_isxdigit)) {
    return false;
  }
  // Abseil's old and new releases have no function for this in common that isn't deprecated.
  data.clear();
  for (size_t i = 0; i < text.size(); i += 2) {
    uint8_t byte = 0;
    std::from_chars(&text[i], &text[i + 2], byte, 16);
    data.push_back(std::byte{byte});
  }
  return true;
}
std::string Wanted(const Payload& /*data*/, Plain /*spelling*/) {
  return absl::StrCat("up to ", kMaxPayloadKept, " bytes in hexadecimal");
}

bool Take(Element json, Segment& segment, Plain /*spelling*/) {
  simdjson::dom::array list;
  if (json.get(list) != 0 || list.size() != 3) return false;
  auto item = list.begin();
  const Element address = *item;
  const Element length = *++item;
  const Element key = *++item;
  return Take(address, segment.address, Hex{}) && Take(length, segment.length, Plain{}) &&
         Take(key, segment.key, Plain{});
}

bool TakeList(Element json, auto& values, size_t most) {
  simdjson::dom::array list;
  if (json.get(list) != 0 || list.size() > most) return false;
  for (const Element item : list) {
    if (!Take(item, values.emplace_back(), Plain{})) return false;
  }
  return true;
}

bool Take(Element json, Segments& segments, Plain /*spelling*/) {
  return TakeList(json, segments, kMaxSegments);
}
std::string Wanted(const Segments& /*segments*/, Plain /*spelling*/) {
  return absl::StrCat("a list of up to ", kMaxSegments, " like [address, length, lkey]");
}

template <typename T>
bool Take(Element json, std::vector<T>& values, Plain /*spelling*/) {
  return TakeList(json, values, SIZE_MAX);
}
template <typename T>
std::string Wanted(const std::vector<T>& /*values*/, Plain spelling) {
  return "a list, each " + Wanted(T{}, spelling);
}

bool Take(Element json, std::map<std::string, std::string>& table, Plain /*spelling*/) {
  simdjson::dom::object object;
  if (json.get(object) != 0) return false;
  for (const auto [key, value] : object) {
    if (!Take(value, table[std::string(key)], Plain{})) return false;
  }
  return true;
}
std::string Wanted(const std::map<std::string, std::string>& /*table*/, Plain /*spelling*/) {
  return "an object of strings";
}

template <typename T>
bool Take(Element json, std::optional<T>& value, const auto& spelling) {
  return Take(json, value.emplace(), spelling);
}
template <typename T>
std::string Wanted(const std::optional<T>& /*value*/, const auto& spelling) {
  return Wanted(T{}, spelling);
}

struct KeyLister {
  void Makes(std::string_view key, const auto&... /*rest*/) { keys.emplace_back(key); }
  void Uses(std::string_view key, const auto&... /*rest*/) { keys.emplace_back(key); }
  void MayUse(std::string_view key, const auto&... /*rest*/) { keys.emplace_back(key); }
  void Required(std::string_view key, const auto&... /*rest*/) { keys.emplace_back(key); }
  void Optional(std::string_view key, const auto&... /*rest*/) { keys.emplace_back(key); }

  std::vector<std::string> keys;
};

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", absl::CHexEscape(std::string(text.substr(0, 60))), "\"");
}

template <typename... Lines>
bool Choose(std::string_view op, std::variant<Lines...>& body) {
  return ((op == Lines::kOp && (body.template emplace<Lines>(), true)) || ...);
}

template <typename... Lines>
std::vector<std::string> OpsOf(const std::variant<Lines...>& /*body*/) {
  return {std::string(Lines::kOp)...};
}

}  // namespace

// The members of a line that have yet to be taken. The first complaint stands.
class Parser::Members {
 public:
  Result Load(std::string_view text) {
    complaint.clear();
    left_.clear();
    next_ = 0;
    simdjson::dom::object object;
    const simdjson::error_code error = json_.parse(text.data(), text.size(), false).get(object);
    if (error == simdjson::INCORRECT_TYPE) return Refuse("the line is not a JSON object");
    if (error != 0) {
      Refuse(absl::StrCat("the line is not JSON: ", simdjson::error_message(error)));
      return Result::kNotJson;
    }
    for (const auto [key, value] : object) {
      if (key != "note") left_.push_back({key, value});
    }
    return Result::kParsed;
  }

  // Returns false if it isn't there.
  template <typename Spelling = Plain>
  [[gnu::always_inline]] bool Read(std::string_view key, auto& value,
                                   const Spelling& spelling = {}) {
    const std::optional<Element> json = Remove(key);
    if (json && !Take(*json, value, spelling)) RefuseValue(key, value, spelling);
    return json.has_value();
  }

  [[gnu::cold, gnu::noinline]] void RefuseValue(std::string_view key, const auto& value,
                                                const auto& spelling) {
    Refuse(absl::StrCat(Quoted(key), " must be ", Wanted(value, spelling)));
  }

  // Our own files have their keys in the order in which they are asked for. Inlined, it compares
  // them with constants.
  [[gnu::always_inline]] std::optional<Element> Remove(std::string_view key) {
    for (size_t i = next_; i < left_.size(); ++i) {
      if (left_[i].key != key) continue;
      if (i != next_) std::swap(left_[i], left_[next_]);
      return left_[next_++].value;
    }
    return std::nullopt;
  }

  template <typename Line>
  void Fill(Line& line, bool failed = false) {
    Filler<Line> filler{*this, line, failed};
    Line::Describe(filler);
  }

  // A misspelt key is also a missing one, and this is the better complaint.
  template <typename... Lines>
  Result Finish() {
    if (next_ == left_.size()) return complaint.empty() ? Result::kParsed : Result::kInvalid;
    KeyLister known;
    (Lines::Describe(known), ...);
    known.keys.insert(known.keys.end(), {"t", "op"});
    const std::string key(left_[next_].key);
    const std::string nearest = NearestSpelling(key, known.keys);
    complaint = key == nearest ? Quoted(key) + " is there twice"
                               : absl::StrCat("unknown key ", Quoted(key), "; did you mean ",
                                              Quoted(nearest), "?");
    return Result::kInvalid;
  }

  Result Refuse(std::string why) {
    if (complaint.empty()) complaint = std::move(why);
    return Result::kInvalid;
  }

  std::string complaint;

 private:
  struct Member {
    std::string_view key;
    Element value;
  };

  template <typename Line>
  struct Filler {
    [[gnu::always_inline]] void Makes(std::string_view key, auto member, Kind kind) {
      failed ? MayUse(key, member, kind) : Uses(key, member, kind);
    }
    [[gnu::always_inline]] void Uses(std::string_view key, auto member, Kind /*kind*/) {
      Required(key, member);
      if (line.*member == kNoHandle) members.Refuse(Quoted(key) + " must be a handle, from 1 up");
    }
    [[gnu::always_inline]] void MayUse(std::string_view key, auto member, Kind /*kind*/) {
      Optional(key, member);
    }
    [[gnu::always_inline]] void Required(std::string_view key, auto member,
                                         const auto&... spelling) {
      if (!members.Read(key, line.*member, spelling...))
        members.Refuse(Quoted(key) + " is missing");
    }
    [[gnu::always_inline]] void Optional(std::string_view key, auto member,
                                         const auto&... spelling) {
      members.Read(key, line.*member, spelling...);
    }

    Members& members;
    Line& line;
    bool failed;
  };

  simdjson::dom::parser json_;
  std::vector<Member> left_;  // From `next_` on.
  size_t next_ = 0;
};

Parser::Parser() : members_(std::make_unique<Members>()) {}

Parser::~Parser() = default;

const std::string& Parser::complaint() const { return members_->complaint; }

Parser::Result Parser::Parse(std::string_view text, Header& header) {
  const Result loaded = members_->Load(text);
  if (loaded == Result::kNotJson && text.find(R"("fauxnic_trace")") != std::string_view::npos)
    return loaded;
  if (loaded != Result::kParsed || !members_->Read("fauxnic_trace", header.format)) {
    members_->complaint = R"(this is no trace: one begins with a line like {"fauxnic_trace":1})";
    return Result::kInvalid;
  }
  // All else that is wrong with a newer file follows from that.
  if (header.format != kFormat) {
    return members_->Refuse(
        absl::StrCat("format ", header.format,
                     header.format > kFormat ? " needs a newer fauxnic" : " is unknown",
                     "; this one reads format ", kFormat));
  }
  members_->Load(text);
  members_->Fill(header);
  return members_->Finish<Header>();
}

Parser::Result Parser::Parse(std::string_view text, Record& record) {
  if (const Result result = members_->Load(text); result != Result::kParsed) return result;
  members_->Read("t", record.time);
  std::string_view op;
  if (const std::optional<Element> json = members_->Remove("op"); !json || json->get(op) != 0) {
    return members_->Refuse(members_->Remove("fauxnic_trace")
                                ? "another trace begins here; use `fauxnic trace merge`"
                                : R"(the line has no "op")");
  }
  if (!Choose(op, record.body)) {
    if (op == "end") return Result::kEndMark;
    return members_->Refuse(absl::StrCat("unknown op ", Quoted(op), "; did you mean ",
                                         Quoted(NearestSpelling(op, OpsOf(record.body))), "?"));
  }
  record.process = record.thread = record.error = 0;
  members_->Fill(record);
  return std::visit(
      [&]<typename Line>(Line& line) {
        members_->Fill(line, record.error != 0);
        return members_->Finish<Line, Record>();
      },
      record.body);
}

}  // namespace fauxnic::trace
