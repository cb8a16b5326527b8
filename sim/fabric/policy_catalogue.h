#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <fauxnic/plugin.h>

#include "core/schema.h"

namespace fauxnic {

// The pacing policies that can be chosen, built in or from plug-ins, with their settings.
class PolicyCatalogue final : private Registry {
 public:
  template <typename Interface>
  struct Shelf {
    std::vector<std::string_view> names;
    std::vector<std::shared_ptr<Policy<Interface>>> policies;
  };

  struct Plugin {
    std::string file;
    std::vector<std::string_view> names = {};  // Of its policies.
  };

  static absl::StatusOr<std::shared_ptr<PolicyCatalogue>> Load(
      const std::vector<std::string>& plugin_files);

  const Shelf<Scheduler>& schedulers() const { return schedulers_; }
  // The first is "none", and null.
  const Shelf<CongestionControl>& controls() const { return controls_; }
  const std::vector<Plugin>& plugins() const { return plugins_; }

  // Binds each policy's keys, as in "pacing.hpcc.eta".
  void Bind(Schema& schema);
  // Applies the policies' own rules, once their keys are set.
  absl::Status Check(const Schema& schema) const;

 private:
  class Binder;

  struct Rule {
    std::string key;
    std::string text;
    std::function<bool()> holds;
  };

  absl::Status LoadPlugin(const std::string& file);
  void AddPolicy(std::string_view name, std::unique_ptr<Policy<Scheduler>> policy) override;
  void AddPolicy(std::string_view name, std::unique_ptr<Policy<CongestionControl>> policy) override;
  std::string_view TakeName(std::string_view name);

  std::deque<std::string> names_;
  Shelf<Scheduler> schedulers_;
  Shelf<CongestionControl> controls_;
  std::vector<Plugin> plugins_;
  std::vector<Rule> rules_;
};

}  // namespace fauxnic
