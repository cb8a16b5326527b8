#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/status.h>

#include "core/address.h"
#include "core/schema.h"

namespace fauxnic {

// The key `hosts` of a generated workload: "all", or numbers and ranges as in "0-7, 16, 32-63".
class HostSet {
 public:
  void Bind(Schema& schema) { schema.Text("hosts", text_); }
  absl::Status Parse(const Schema& schema);

  // How many the network must have. "all" asks for none.
  uint32_t needed() const;

  // Fits it to a network of `hosts`, in which it must come to `least` or more.
  absl::Status Settle(const Schema& schema, uint32_t hosts, size_t least);

  // In the order in which they were written.
  const std::vector<HostId>& members() const { return members_; }

 private:
  std::string text_ = "all";
  std::vector<HostId> members_;
};

// Why a network of `hosts` can't take a flow to this one.
std::string NoSuchHost(uint64_t host, uint32_t hosts);

}  // namespace fauxnic
