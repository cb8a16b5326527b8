#pragma once

#include <cstdint>
#include <string_view>

#include "core/counters.h"
#include "core/observer.h"
#include "core/prefetch.h"

namespace fauxnic {

class Nic;

// How observers know a jetty, a tributary or a channel: as if it were a queue pair.
class Account {
 public:
  enum class Kind : uint8_t {
    kQueue,
    kTributary,  // It has no context of its own.
    kChannel,    // It lasts as long as its NIC, and so may outlast the observers.
  };

  Account(Nic& nic, Kind kind, uint32_t number, std::string_view service);
  ~Account();
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;

  Kind kind() const { return kind_; }
  const QpId& id() const { return id_; }
  Footprint& footprint() { return footprint_; }

  QpCounters counters;

 private:
  Nic& nic_;
  Kind kind_;
  QpId id_;
  Footprint footprint_;  // Nothing prefetches it.
};

}  // namespace fauxnic
