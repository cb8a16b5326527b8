#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/units.h"
#include "traces/model_event.h"
#include "traces/objects.h"
#include "traces/operations.h"

namespace fauxnic::trace {

inline constexpr uint32_t kFormat = 1;
inline constexpr Time kLongestTrace = 50 * 24 * 3600s;

// A trace's first line.
struct Header {
  static void Describe(auto& visitor) {
    visitor.Required("fauxnic_trace", &Header::format);
    visitor.Optional("release", &Header::release);
    visitor.Optional("command", &Header::command);
    visitor.Optional("config", &Header::settings);
  }

  uint32_t format = kFormat;
  std::string release = {};  // Of the fauxnic that wrote it, which also ends it with a mark.
  std::vector<std::string> command = {};
  std::map<std::string, std::string> settings = {};  // Those that its fabric was given.
};

// The commonest come first, since the reader tries them in turn.
using Body = std::variant<PostSend, Completion, PostRecv, ModelEvent, ArmCq, CqEvent, AsyncEvent,
                          CmEvent, Open, Destroy, AllocPd, OpenXrcd, RegMr, ReregMr, AllocMw,
                          CreateCq, ResizeCq, CreateSrq, ModifySrq, CreateQp, OpenQp, CreateAh,
                          ModifyQp, AttachMcast, DetachMcast>;

// Any later line.
struct Record {
  static void Describe(auto& visitor) {
    visitor.Optional("proc", &Record::process);
    visitor.Optional("thread", &Record::thread);
    visitor.Optional("errno", &Record::error, kErrors);
  }

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&body);
  }
  std::string_view op() const {
    return std::visit([](const auto& kind) { return kind.kOp; }, body);
  }

  Time time{};  // A file has whole nanoseconds.
  uint32_t process = 0;
  uint32_t thread = 0;
  uint32_t error = 0;  // The errno of a call that failed, and so had no effect.
  Body body = {};
  uint64_t line = 0;  // In the file that it was read from.
};

enum class Role : uint8_t { kMade, kUsed };

// Calls `visit(key, handle, kind, role)` for each handle that is there. It may change them, unless
// the record is const.
template <typename MaybeConstRecord, typename Visit>
void ForEachHandle(MaybeConstRecord& record, Visit visit);

namespace internal {

template <typename Line, typename Visit>
struct HandleVisitor {
  void Makes(std::string_view key, auto member, Kind kind) {
    if (line.*member != kNoHandle) visit(key, line.*member, kind, Role::kMade);
  }
  void Uses(std::string_view key, auto member, Kind kind) {
    if (line.*member != kNoHandle) visit(key, line.*member, kind, Role::kUsed);
  }
  void MayUse(std::string_view key, auto member, Kind kind) { Uses(key, member, kind); }
  void Required(const auto&... /*field*/) {}
  void Optional(const auto&... /*field*/) {}

  Line& line;
  Visit& visit;
};

}  // namespace internal

template <typename MaybeConstRecord, typename Visit>
void ForEachHandle(MaybeConstRecord& record, Visit visit) {
  std::visit(
      [&]<typename Line>(Line& line) {
        internal::HandleVisitor<Line, Visit> visitor{line, visit};
        Line::Describe(visitor);
      },
      record.body);
}

}  // namespace fauxnic::trace
