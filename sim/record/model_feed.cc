#include "sim/record/model_feed.h"

#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

#include <absl/strings/str_cat.h>

#include "sim/model_trace/model_event_recorder.h"
#include "verbs_shim/recorder/ring.h"

namespace fauxnic {

absl::StatusOr<std::unique_ptr<Observer>> FeedModelEvents(const std::string& address,
                                                          std::function<int64_t()> origin_ns) {
  const auto connection = recorder::Connection::Open(address.c_str());
  const std::shared_ptr<recorder::RingWriter> ring =
      connection ? recorder::RingWriter::Open(*connection, recorder::kLargeRing) : nullptr;
  if (!ring) return absl::UnavailableError(absl::StrCat("--model-events: ", std::strerror(errno)));
  return std::make_unique<ModelEventRecorder>(
      [ring, origin_ns = std::move(origin_ns)](QpId qp, Time now, const trace::ModelEvent& event) {
        const int64_t time_ns =
            origin_ns() + std::chrono::ceil<std::chrono::nanoseconds>(now).count();
        recorder::entry::Model& added = ring->Append(
            recorder::entry::Model{.host = qp.host, .qpn = qp.number}, time_ns, sizeof(event));
        std::memcpy(reinterpret_cast<std::byte*>(&added + 1), &event, sizeof(event));
        ring->Settle();
      });
}

}  // namespace fauxnic
