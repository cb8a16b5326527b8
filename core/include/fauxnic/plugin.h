#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>

#include <fauxnic/congestion_control.h>
#include <fauxnic/scheduler.h>
#include <fauxnic/units.h>

// How a pacing policy gets a name and settings, whether it is built in or comes from `--plugin`.
namespace fauxnic {

// It rises with every change to the classes of this header and of those that it includes.
inline constexpr uint32_t kPluginInterface = 1;

// Makes fields into the keys pacing.POLICY.KEY. Their values at the time are the defaults.
class Parameters {
 public:
  virtual ~Parameters() = default;

  virtual void Number(std::string_view key, double& field, double least, double most) = 0;
  virtual void Count(std::string_view key, uint64_t& field, uint64_t least, uint64_t most) = 0;
  virtual void Size(std::string_view key, uint64_t& field, uint64_t least, uint64_t most) = 0;
  virtual void Duration(std::string_view key, Time& field, Time least, Time most) = 0;
  virtual void Bandwidth(std::string_view key, Rate& field, Rate least, Rate most) = 0;

  // Refuses the key with `rule` as the reason, unless that holds once every key is set.
  virtual void Require(std::string_view key, std::string_view rule,
                       std::function<bool()> holds) = 0;
};

// The settings of one kind of Scheduler or CongestionControl, and the means to make one.
template <typename Interface>
class Policy {
 public:
  virtual ~Policy() = default;

  virtual void Declare(Parameters& parameters) = 0;
  virtual std::unique_ptr<Interface> Make(const typename Interface::Context& context) const = 0;
};

class Registry {
 public:
  virtual ~Registry() = default;

  // T is a Scheduler or a CongestionControl, made from its Context. If it has a T::Settings with
  // the method Declare(Parameters&), it is made from those and its Context, and may keep a
  // reference to the settings.
  template <typename T>
  void Add(std::string_view name) {
    using Interface =
        std::conditional_t<std::is_base_of_v<Scheduler, T>, Scheduler, CongestionControl>;
    AddPolicy(name, std::unique_ptr<Policy<Interface>>(new PolicyOf<Interface, T>()));
  }

 protected:
  virtual void AddPolicy(std::string_view name, std::unique_ptr<Policy<Scheduler>> policy) = 0;
  virtual void AddPolicy(std::string_view name,
                         std::unique_ptr<Policy<CongestionControl>> policy) = 0;

 private:
  template <typename Interface, typename T>
  struct PolicyOf final : Policy<Interface> {
    void Declare(Parameters& /*parameters*/) override {}
    std::unique_ptr<Interface> Make(const typename Interface::Context& context) const override {
      return std::make_unique<T>(context);
    }
  };

  template <typename Interface, typename T>
    requires requires { typename T::Settings; }
  struct PolicyOf<Interface, T> final : Policy<Interface> {
    void Declare(Parameters& parameters) override { settings.Declare(parameters); }
    std::unique_ptr<Interface> Make(const typename Interface::Context& context) const override {
      return std::make_unique<T>(settings, context);
    }

    typename T::Settings settings;
  };
};

}  // namespace fauxnic

// Begins the function that adds a plug-in's policies:
//
//   FAUXNIC_PLUGIN(registry) { registry.Add<Aimd>("aimd"); }
//
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a parameter's name.
#define FAUXNIC_PLUGIN(registry)                                                \
  extern "C" [[gnu::visibility("default")]] uint32_t FauxnicPluginInterface() { \
    return ::fauxnic::kPluginInterface;                                         \
  }                                                                             \
  extern "C" [[gnu::visibility("default")]] void FauxnicPluginRegister(         \
      ::fauxnic::Registry& registry)
// NOLINTEND(bugprone-macro-parentheses)
