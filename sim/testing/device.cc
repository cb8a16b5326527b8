#include "sim/testing/device.h"

#include <cstdlib>
#include <fstream>
#include <memory>
#include <stdexcept>

#include <fauxnic/testing_testbed.h>

#include "sim/testing/installation.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/rma/errors.h"

namespace fauxnic::testing {
namespace {

void EnterHost(const std::string& host) {
  if (Testbed::on_model()) setenv(channel::kHostVariable, host.c_str(), 1);
}

class Visit {
 public:
  explicit Visit(int host) { EnterHost(std::to_string(host)); }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the constructor would have thrown first.
  ~Visit() { EnterHost(home_); }

 private:
  std::string home_ = Variable(channel::kHostVariable);
};

ibv_context* Open(int host) {
  const Visit visit(host);
  const std::string wanted = Testbed::on_model() ? "" : Variable(kDeviceVariable);
  const rma::Owned<ibv_device*, ibv_free_device_list> devices(
      rma::Checked(ibv_get_device_list(nullptr), "ibv_get_device_list"));
  for (ibv_device** device = devices.get(); *device != nullptr; ++device) {
    if (wanted.empty() || wanted == ibv_get_device_name(*device)) {
      return rma::Checked(ibv_open_device(*device), "ibv_open_device");
    }
  }
  throw std::runtime_error("fauxnic: there is no RDMA device" +
                           (wanted.empty() ? "" : " named \"" + wanted + "\""));
}

}  // namespace

// Regions end where their buffers do, so that a request that overruns one fails.
Device::Device(int host, Skip skip)
    : host_(host),
      skip_(skip),
      context_(Open(host)),
      pd_(rma::Checked(ibv_alloc_pd(context()), "ibv_alloc_pd")),
      cache_(pd(), {.alignment = 1}) {}

void Device::Enter() const { EnterHost(std::to_string(host_)); }

// A real port's counters have other names, and count other programs' traffic too.
uint64_t Device::ReadCounter(const std::string& name) const {
  if (!Testbed::on_model()) skip_("reading counters");
  const Visit visit(host_);
  const std::string path = std::string(context()->device->ibdev_path) + "/ports/1/" + name;
  uint64_t value = 0;
  if (std::ifstream(path) >> value) return value;
  throw std::runtime_error("fauxnic: cannot read " + path);
}

}  // namespace fauxnic::testing
