#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "nic_model/jetty/jetty.h"
#include "nic_model/nic.h"
#include "nic_model/rings.h"
#include "sim/model_trace/run_recorder.h"

namespace fauxnic {

// Writes the calls of a process that drives a jetty of the model directly, as it makes them.
class JettyRecorder {
 public:
  struct Objects {
    const MemoryRegion& buffers;  // Of its receives.
    const Jetty& jetty;
    uint8_t min_rnr_timer = 0;
    uint32_t send_depth = 0;
    uint32_t receive_depth = 0;
  };

  JettyRecorder(RunRecorder& run, const Objects& objects);
  // Destroys the context.
  ~JettyRecorder();
  JettyRecorder(const JettyRecorder&) = delete;
  JettyRecorder& operator=(const JettyRecorder&) = delete;

  // The `parent` process makes the call, so that a replay uses the region no sooner than that does.
  void Register(const MemoryRegion& region, std::optional<uint32_t> parent);
  void Deregister(const MemoryRegion& region);

  void Post(const SendRequest& request, bool more);
  void Post(const ReceiveRequest& request);
  void Poll(const Completion& completion);

  uint32_t process() const { return process_; }

 private:
  trace::Handle AddressOf(const IpAddress& host);

  RunRecorder& run_;
  uint32_t process_;
  trace::Handle context_;
  trace::Handle pd_;
  trace::Handle srq_;
  trace::Handle jetty_;
  std::map<uint32_t, trace::Handle> regions_;  // By key.
  std::map<IpAddress, trace::Handle> addresses_;
};

}  // namespace fauxnic
