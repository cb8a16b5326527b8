#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include <absl/status/status.h>

#include "sim/trace_views/request_life.h"
#include "traces/census.h"
#include "traces/writer.h"

namespace fauxnic {

// Gathers a trace's lines by request, and hands each life on once nothing more can be told of it.
// Its memory grows with the depth of the queues, and not with the trace.
class LifeCollector final : public trace::Sink {
 public:
  using Taker = std::function<void(const QueueIdentity&, const RequestLife&)>;

  explicit LifeCollector(Taker take) : take_(std::move(take)) {}

  void Write(const trace::Record& record) override;
  // Hands on the rest, and reports the first line that made no sense.
  absl::Status Finish();

 private:
  // Requests are numbered as the census does.
  struct Queue {
    RequestLife* Find(uint64_t request);

    QueueIdentity identity;
    bool reliable = true;
    uint32_t depth = 0;
    uint64_t first = 0;  // The number of the oldest life.
    std::deque<RequestLife> lives = {};
    uint64_t polled = 0;       // Those before this are known to have completed.
    uint64_t latest_call = 0;  // The first that it posted.
    bool call_goes_on = false;
    std::optional<uint64_t> cut_off = {};  // How many more the model has counted.
  };

  Queue& QueueOf(const trace::Object& qp);
  void NotePost(const trace::Record& record, const trace::Meaning& meaning);
  static void NoteEvent(Time time, const trace::ModelEvent& event, Queue& queue);
  static bool OldestIsOver(const Queue& queue);
  void HandOnOldest(Queue& queue);
  void HandOnAll(Queue& queue);
  void Close(const trace::Object& object);

  Taker take_;
  trace::Census census_;
  std::map<uint64_t, Queue> queues_;  // By serial number.
  absl::Status status_;
};

}  // namespace fauxnic
