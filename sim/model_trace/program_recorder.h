#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "nic_model/nic.h"
#include "nic_model/rings.h"
#include "sim/model_trace/run_recorder.h"
#include "transport/connection.h"

namespace fauxnic {

// Writes the calls that a real program would have made, for one that drives the model directly. It
// is a process with one region, one completion queue and one RC queue pair.
class ProgramRecorder {
 public:
  struct Objects {
    const MemoryRegion& region;
    QpId qp;
    std::string name;
    uint32_t send_depth = 0;
    uint32_t receive_depth = 0;
    uint32_t max_inline = 0;
  };

  // The `parent` process opens its context, so that a replay starts it no sooner than that does.
  ProgramRecorder(RunRecorder& run, const Objects& objects, std::optional<uint32_t> parent);
  // Destroys the context.
  ~ProgramRecorder();
  ProgramRecorder(const ProgramRecorder&) = delete;
  ProgramRecorder& operator=(const ProgramRecorder&) = delete;

  void Connect(const ConnectionSettings& settings);
  void Limit(const RateLimit& limit);

  // These come in the program's order, each with the time at which its core will get to it.
  void Post(Time time, const SendRequest& request, bool more);
  void Post(Time time, const ReceiveRequest& request);
  // It leaves out that of a receive that it wasn't told of.
  void Poll(Time time, const Completion& completion);

  uint32_t process() const { return process_; }
  uint64_t sends_posted() const { return sends_posted_; }
  uint64_t receives_posted() const { return receives_posted_; }

 private:
  RunRecorder& run_;
  QpId id_;
  uint32_t process_;
  trace::Handle context_;
  trace::Handle qp_ = trace::kNoHandle;
  uint64_t sends_posted_ = 0;
  uint64_t receives_posted_ = 0;
  uint64_t receives_completed_ = 0;
};

}  // namespace fauxnic
