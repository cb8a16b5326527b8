#include "traces/writer.h"

#include <unistd.h>
#include <zstd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <concepts>
#include <cstring>
#include <utility>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <nlohmann/json.hpp>

#include "core/address_text.h"

namespace fauxnic::trace {
namespace {

constexpr size_t kPieceSize = 1 << 16;
constexpr size_t kFrameSize = 64 << 20;

class ValueWriter {
 public:
  explicit ValueWriter(std::string& text) : text_(text) {}

  void Put(bool value, Plain /*spelling*/) { text_ += value ? "true" : "false"; }
  void Put(std::integral auto value, Plain /*spelling*/) { Digits(value, 10); }
  void Put(Time time, Plain /*spelling*/) {
    Digits(std::chrono::round<std::chrono::nanoseconds>(time).count(), 10);
  }
  void Put(uint64_t value, Hex /*spelling*/) {
    if (value >> 32 == 0) return Digits(value, 10);
    text_ += "\"0x";
    Digits(value, 16);
    text_ += '"';
  }
  void Put(uint32_t value, const OneOf& spelling) {
    const std::optional<std::string_view> name = spelling.Find(value);
    name ? Quote(*name) : Digits(value, 10);
  }
  void Put(uint32_t bits, const SetOf& spelling) {
    text_ += '[';
    for (; bits != 0; bits &= bits - 1) {
      Put(bits & -bits, static_cast<const OneOf&>(spelling));
      text_ += ',';
    }
    Close(']');
  }
  void Put(const std::string& value, Plain /*spelling*/) {
    text_ += nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  void Put(const IpAddress& address, Plain /*spelling*/) { Quote(FormatAddress(address)); }
  void Put(const Payload& data, Plain /*spelling*/) {
    Quote(absl::BytesToHexString({reinterpret_cast<const char*>(data.data()), data.size()}));
  }
  void Put(const Segment& segment, Plain /*spelling*/) {
    text_ += '[';
    Put(segment.address, Hex{});
    absl::StrAppend(&text_, ",", segment.length, ",", segment.key, "]");
  }
  void Put(const std::map<std::string, std::string>& table, Plain /*spelling*/) {
    text_ += nlohmann::json(table).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  template <typename T>
  void Put(const std::vector<T>& list, Plain /*spelling*/) {
    PutList(list);
  }
  void Put(const Segments& list, Plain /*spelling*/) { PutList(list); }
  template <typename T>
  void Put(const std::optional<T>& value, const auto& spelling) {
    if (value) Put(*value, spelling);
  }

  // Each member leaves a comma behind, for Close to replace.
  void Member(std::string_view key, const auto& value, const auto& spelling) {
    Quote(key);
    text_ += ':';
    Put(value, spelling);
    text_ += ',';
  }
  void Close(char bracket) {
    if (text_.back() == ',') text_.pop_back();
    text_ += bracket;
  }

 private:
  void PutList(const auto& list) {
    text_ += '[';
    for (const auto& item : list) {
      Put(item, Plain{});
      text_ += ',';
    }
    Close(']');
  }
  void Quote(std::string_view plain) { ((text_ += '"') += plain) += '"'; }
  void Digits(auto value, int base) {
    std::array<char, 24> digits;
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value, base).ptr);
  }

  std::string& text_;
};

template <typename Line>
class FieldWriter {
 public:
  FieldWriter(const Line& line, ValueWriter& out) : line_(line), out_(out) {}

  void Makes(std::string_view key, auto member, Kind /*kind*/) { Optional(key, member); }
  void Uses(std::string_view key, auto member, Kind /*kind*/) { Required(key, member); }
  void MayUse(std::string_view key, auto member, Kind /*kind*/) { Optional(key, member); }

  template <typename Spelling = Plain>
  void Required(std::string_view key, auto member, const Spelling& spelling = {}) {
    out_.Member(key, line_.*member, spelling);
  }
  template <typename Spelling = Plain>
  void Optional(std::string_view key, auto member, const Spelling& spelling = {}) {
    static const Line defaults;
    if constexpr (requires { (line_.*member).empty(); }) {
      if (!(line_.*member).empty()) Required(key, member, spelling);
    } else if (line_.*member != defaults.*member) {
      Required(key, member, spelling);
    }
  }

 private:
  const Line& line_;
  ValueWriter& out_;
};

template <typename Line>
void WriteFields(const Line& line, ValueWriter& out) {
  FieldWriter<Line> writer(line, out);
  Line::Describe(writer);
}

}  // namespace

void AppendLine(const Record& record, std::string& text) {
  ValueWriter out(text += '{');
  out.Member("t", record.time, Plain{});
  ((text += R"("op":")") += record.op()) += "\",";
  WriteFields(record, out);
  std::visit([&](const auto& line) { WriteFields(line, out); }, record.body);
  out.Close('}');
}

std::string LineOf(const Record& record) {
  std::string text;
  AppendLine(record, text);
  return text;
}

Writer::Writer(int fd, std::string path, Header header) : fd_(fd), path_(std::move(path)) {
  if (path_.ends_with(".zst")) {
    compressor_ = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(compressor_, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor_, ZSTD_c_checksumFlag, 1);
  }
  header.format = kFormat;
  header.release = FAUXNIC_VERSION;
  ValueWriter out(pending_ += '{');
  WriteFields(header, out);
  out.Close('}');
  pending_ += '\n';
}

Writer::~Writer() { ZSTD_freeCCtx(compressor_); }

void Writer::Write(const Record& record) {
  AppendLine(record, pending_);
  pending_ += '\n';
  if (pending_.size() >= kPieceSize) Drain(Urgency::kNone);
}

absl::Status Writer::Flush() {
  Drain(Urgency::kFlush);
  return status_;
}

absl::Status Writer::Finish() {
  pending_ += "{\"op\":\"end\"}\n";
  Drain(Urgency::kLast);
  return status_;
}

void Writer::Drain(Urgency urgency) {
  if (compressor_ == nullptr) {
    WriteToFile(pending_);
    pending_.clear();
    return;
  }
  frame_size_ += pending_.size();
  ZSTD_EndDirective directive = urgency == Urgency::kFlush ? ZSTD_e_flush : ZSTD_e_continue;
  if (urgency == Urgency::kLast || frame_size_ >= kFrameSize) {
    directive = ZSTD_e_end;
    frame_size_ = 0;
  }
  ZSTD_inBuffer input = {pending_.data(), pending_.size(), 0};
  std::array<char, kPieceSize> piece;
  for (bool done = false; !done && status_.ok();) {
    ZSTD_outBuffer output = {piece.data(), piece.size(), 0};
    const size_t left = ZSTD_compressStream2(compressor_, &output, &input, directive);
    if (ZSTD_isError(left) != 0) {
      status_ = absl::InternalError(absl::StrCat(path_, ": ", ZSTD_getErrorName(left)));
    }
    WriteToFile({piece.data(), output.pos});
    done = directive == ZSTD_e_continue ? input.pos == input.size : left == 0;
  }
  pending_.clear();
}

void Writer::WriteToFile(std::string_view bytes) {
  while (!bytes.empty() && status_.ok()) {
    const ssize_t written = write(fd_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      status_ =
          absl::DataLossError(absl::StrCat("cannot write ", path_, ": ", std::strerror(errno)));
    }
  }
}

}  // namespace fauxnic::trace
