#pragma once

#include <cstdint>
#include <string>

#include <fauxnic/rma_cache.h>
#include <infiniband/verbs.h>

#include "verbs_shim/rma/connection.h"

namespace fauxnic::testing {

// What the copies of a Host share.
class Device {
 public:
  using Skip = void (*)(const std::string& what);

  // Opens the device of an emulated host, or the real one.
  Device(int host, Skip skip);

  ibv_context* context() const { return context_.get(); }
  ibv_pd* pd() const { return pd_.get(); }
  rma::Cache& cache() { return cache_; }

  void Enter() const;
  // `name` is that of a file below the port's folder in sysfs.
  uint64_t ReadCounter(const std::string& name) const;

 private:
  int host_;
  Skip skip_;
  rma::Owned<ibv_context, ibv_close_device> context_;
  rma::Owned<ibv_pd, ibv_dealloc_pd> pd_;
  rma::Cache cache_;
};

}  // namespace fauxnic::testing
