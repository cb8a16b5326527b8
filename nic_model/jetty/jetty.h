#pragma once

#include <memory>

#include "nic_model/jetty/jfr.h"
#include "nic_model/jetty/jfs.h"

namespace fauxnic {

// A JFS with an address, under the same number and in the same context. What is sent to it takes
// the receives of a JFR, and it receives unless it is in reset or in error.
//
// Without markers it is taken to be its JFR's only user, as an EFA queue pair is, so an error
// flushes the posted receives too.
class Jetty final : public Jfs {
 public:
  // The last two must outlive it.
  Jetty(Nic& nic, const Parts& parts, const JfsSettings& settings, Jfr& jfr,
        CompletionQueue& receive_completions);
  ~Jetty() override;

  // Needed only in the error state, and without markers.
  void RingReceiveDoorbell();

 private:
  void OnStateChange() override;

  std::unique_ptr<Inbox> inbox_;
};

}  // namespace fauxnic
