#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <fauxnic/testing_host.h>
#include <fauxnic/testing_peer.h>

namespace fauxnic::testing {

struct FabricOptions {
  int hosts = 2;
  // More options of `fauxnic run`, such as "--set=nic.profile=cx5-100g". They need the model.
  std::vector<std::string> arguments{};
  bool virtual_time = true;
  bool trace = true;  // Whether a failure leaves one.
};

// The part of the fixture that knows nothing of GoogleTest. A process has one at a time.
class __attribute__((visibility("default"))) Testbed {
 public:
  Testbed(const Testbed&) = delete;
  Testbed& operator=(const Testbed&) = delete;

  // False under FAUXNIC_BACKEND=hardware, where every host is the one real device.
  static bool on_model();

  Host host(int number);
  // The client and the server.
  std::pair<Peer, Peer> Connect(const PairOptions& options = {});

  // Since the fabric began.
  std::chrono::nanoseconds now() const;
  static void AdvanceTime(std::chrono::nanoseconds span);
  // Returns false if patience ran out first.
  [[nodiscard]] static bool RunUntil(const std::function<bool()>& holds,
                                     std::chrono::nanoseconds patience = kPatience);

  // As `fauxnic fault` does. They need the model, and a fault that never fires fails the test.
  void AddFault(const std::string& fault);
  void ClearFaults(const std::string& kind = "");

 protected:
  // `skip` is told what needs the model, and must throw.
  explicit Testbed(void (*skip)(const std::string& what));
  ~Testbed();

  struct Ending {
    std::string trace;    // Its path, if it was kept.
    std::string failure;  // Of the fabric, or nothing.
  };

  // The trace's path starts with `stem`.
  void Start(const FabricOptions& options, const std::string& stem);
  Ending Stop(bool keep_trace);

 private:
  struct Run;
  Run& run() const;

  void (*skip_)(const std::string& what);
  std::unique_ptr<Run> run_;
};

}  // namespace fauxnic::testing
