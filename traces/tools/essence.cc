#include "traces/tools/essence.h"

#include <algorithm>
#include <array>
#include <concepts>

#include <absl/strings/str_cat.h>

namespace fauxnic::trace {
namespace {

constexpr auto kIncidental = std::to_array<std::string_view>(
    {"wr_id", "remote_addr", "rkey", "more", "remote_qpn", "remote_qkey", "remote_srqn", "src_qp",
     "vendor_err", "qpn", "srqn", "dlid", "sgid_index", "flow_label", "dest_qpn", "port", "qkey",
     "rq_psn", "sq_psn"});

template <typename Line>
class Distiller {
 public:
  Distiller(const Line& line, std::string& text) : line_(line), text_(text) {}

  void Makes(const auto&... /*field*/) {}
  void Uses(const auto&... /*field*/) {}
  void MayUse(const auto&... /*field*/) {}

  template <typename Spelling = Plain>
  void Required(std::string_view key, auto member, const Spelling& spelling = {}) {
    Put(key, line_.*member, spelling);
  }
  // A choice by name is worth saying even if it is the default.
  template <typename Spelling = Plain>
  void Optional(std::string_view key, auto member, const Spelling& spelling = {}) {
    using Value = std::remove_cvref_t<decltype(line_.*member)>;
    if constexpr (std::integral<Value> && !std::same_as<Spelling, OneOf>) {
      if (line_.*member == 0) return;
    }
    Put(key, line_.*member, spelling);
  }

 private:
  template <typename T>
  void Put(std::string_view key, const std::optional<T>& value, const auto& spelling) {
    if (value) Put(key, *value, spelling);
  }
  template <typename T, typename Spelling>
  void Put(std::string_view key, const T& value, const Spelling& spelling) {
    if constexpr (std::integral<T> || std::same_as<T, Segments>) {
      if (std::ranges::find(kIncidental, key) != kIncidental.end()) return;
      (((text_ += ' ') += key) += '=') += Spell(value, spelling);
    }
  }

  static std::string Spell(uint64_t value, Plain /*spelling*/) { return absl::StrCat(value); }
  static std::string Spell(uint64_t value, Hex /*spelling*/) { return absl::StrCat(value); }
  static std::string Spell(uint32_t value, const OneOf& names) { return names.Spell(value); }
  static std::string Spell(uint32_t bits, const SetOf& names) {
    std::string text;
    for (; bits != 0; bits &= bits - 1) {
      absl::StrAppend(&text, text.empty() ? "" : "+", names.Spell(bits & -bits));
    }
    return text.empty() ? "0" : text;
  }
  static std::string Spell(const Segments& segments, Plain /*spelling*/) {
    std::string text;
    for (const Segment& one : segments) absl::StrAppend(&text, text.empty() ? "" : "+", one.length);
    return text.empty() ? "0" : text;
  }

  const Line& line_;
  std::string& text_;
};

}  // namespace

std::string EssenceOf(const Record& record) {
  std::string text(record.op());
  std::visit(
      [&]<typename Line>(const Line& line) {
        Distiller<Line> distiller(line, text);
        Line::Describe(distiller);
      },
      record.body);
  return text;
}

}  // namespace fauxnic::trace
