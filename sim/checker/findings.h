#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/observer.h"
#include "sim/checker/symboliser.h"
#include "sim/fabric/fabric.h"
#include "sim/report/report.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic {

// Gathers what the checker finds, in the programs and in the model, and tells the user.
class Findings final : private Observer {
 public:
  static constexpr size_t kMostKept = 1000;  // Of each kind.

  Findings(Fabric& fabric, channel::FlawSet wanted, std::function<void(std::string_view)> say);
  ~Findings() override;
  Findings(const Findings&) = delete;
  Findings& operator=(const Findings&) = delete;

  void Take(HostId host, int pid, const channel::Report& report, const std::string& text);

  const std::vector<Finding>& all() const { return all_; }

 private:
  // A range of a registration that no peer should use.
  struct Trap {
    int pid;
    channel::Report report;
    std::string text;
  };

  void On(Time now, const event::PacketSent& event) override;
  void On(Time now, const event::RegionRegistered& event) override;
  void On(Time now, const event::CqOverrun& event) override;
  using Observer::On;

  void Add(channel::Flaw flaw, HostId host, int pid, const std::string& text);

  Fabric& fabric_;
  channel::FlawSet wanted_;
  std::function<void(std::string_view)> say_;
  Symboliser symboliser_;
  std::vector<Finding> all_;
  std::map<channel::Flaw, std::set<std::string>> seen_;
  std::multimap<std::pair<HostId, uint32_t>, Trap> traps_;  // By the key's index.
};

// As it is printed.
std::string TextOf(const Finding& finding);

}  // namespace fauxnic
