#pragma once

#include <string>

#include "core/address.h"
#include "verbs_shim/channel/client.h"

namespace fauxnic::shim {

// Tells the fabric, while it lives, that this thread waits for events to be acknowledged. The user
// hears of it only if that lasts.
class Vigil {
 public:
  Vigil(HostId host, const std::string& message);
  ~Vigil() { client_.Finish(); }
  Vigil(const Vigil&) = delete;
  Vigil& operator=(const Vigil&) = delete;

 private:
  channel::Client client_;
};

}  // namespace fauxnic::shim
