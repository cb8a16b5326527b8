#include "sim/fabric/policy_catalogue.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include <absl/strings/str_cat.h>

#include "nic_model/pacing/policies.h"

namespace fauxnic {
namespace {

// A name is part of dotted keys, in TOML and in JSON.
void CheckName(std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789-_";
  if (name.empty() || name.find_first_not_of(kLetters) != std::string_view::npos ||
      kLetters.find(name.front()) >= kLetters.find('0')) {
    throw std::invalid_argument(
        absl::StrCat("the name \"", std::string(name),
                     "\" must be a small letter, and then small letters, digits, - and _"));
  }
}

// A key with its default can break its rule only because another of its policy's was given. The
// likeliest is one that the rule mentions.
std::string OriginOfRival(const Schema& schema, const std::string& key, const std::string& rule) {
  std::string origin;
  if (!schema.OriginOf(key).empty()) return origin;
  const std::string policy = key.substr(0, key.rfind('.') + 1);
  for (const auto& [other, value] : schema.values()) {
    if (!other.starts_with(policy) || schema.OriginOf(other).empty()) continue;
    origin = schema.OriginOf(other);
    if (rule.find(other.substr(policy.size())) != std::string::npos) break;
  }
  return origin;
}

}  // namespace

class PolicyCatalogue::Binder final : public Parameters {
 public:
  Binder(Schema& schema, std::string_view policy, std::vector<Rule>& rules)
      : schema_(schema),
        prefix_(absl::StrCat("pacing.", std::string(policy), ".")),
        rules_(rules) {}

  void Number(std::string_view key, double& field, double least, double most) override {
    schema_.Number(NewKey(key), field, least, most);
  }
  void Count(std::string_view key, uint64_t& field, uint64_t least, uint64_t most) override {
    schema_.Count(NewKey(key), field, least, most);
  }
  void Size(std::string_view key, uint64_t& field, uint64_t least, uint64_t most) override {
    schema_.Size(NewKey(key), field, least, most);
  }
  void Duration(std::string_view key, Time& field, Time least, Time most) override {
    schema_.Duration(NewKey(key), field, least, most);
  }
  void Bandwidth(std::string_view key, Rate& field, Rate least, Rate most) override {
    schema_.Bandwidth(NewKey(key), field, least, most);
  }
  void Require(std::string_view key, std::string_view rule, std::function<bool()> holds) override {
    const std::string whole = prefix_ + std::string(key);
    if (std::ranges::find(keys_, whole) == keys_.end()) {
      throw std::invalid_argument(whole + " has a rule before it is declared");
    }
    rules_.push_back({whole, std::string(rule), std::move(holds)});
  }

 private:
  std::string NewKey(std::string_view key) {
    CheckName(key);
    const std::string whole = prefix_ + std::string(key);
    if (std::ranges::find(keys_, whole) != keys_.end()) {
      throw std::invalid_argument(whole + " is declared twice");
    }
    return keys_.emplace_back(whole);
  }

  Schema& schema_;
  std::string prefix_;
  std::vector<Rule>& rules_;
  std::vector<std::string> keys_;
};

absl::StatusOr<std::shared_ptr<PolicyCatalogue>> PolicyCatalogue::Load(
    const std::vector<std::string>& plugin_files) {
  auto catalogue = std::make_shared<PolicyCatalogue>();
  catalogue->AddPolicy("none", std::unique_ptr<Policy<CongestionControl>>());
  AddBuiltInPolicies(*catalogue);
  for (const std::string& file : plugin_files) {
    const absl::Status status = catalogue->LoadPlugin(file);
    if (status.ok()) continue;
    return absl::InvalidArgumentError(absl::StrCat("--plugin ", file, ": ", status.message()));
  }
  return catalogue;
}

// It is never unloaded, since what it makes may last as long as the process.
absl::Status PolicyCatalogue::LoadPlugin(const std::string& file) {
  // Without a slash, the loader would search the system's folders.
  const std::string path = file.find('/') == std::string::npos ? "./" + file : file;
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::string_view why = dlerror();
    if (why.starts_with(path + ": ")) why.remove_prefix(path.size() + 2);
    return absl::NotFoundError(absl::StrCat(
        std::string(why), file.ends_with(".so") ? "" : "; build it with c++ -shared -fPIC first"));
  }
  auto* const interface =
      reinterpret_cast<uint32_t (*)()>(dlsym(library, "FauxnicPluginInterface"));
  if (interface != nullptr && interface() != kPluginInterface) {
    return absl::FailedPreconditionError(
        absl::StrCat("it was built for version ", interface(),
                     " of the plug-in interface, and fauxnic " FAUXNIC_VERSION " has version ",
                     kPluginInterface, "; rebuild it against this release's headers"));
  }
  auto* const add = reinterpret_cast<void (*)(Registry&)>(dlsym(library, "FauxnicPluginRegister"));
  if (interface == nullptr || add == nullptr) {
    return absl::NotFoundError("it is not a fauxnic plug-in: it has no FAUXNIC_PLUGIN");
  }

  plugins_.push_back({.file = file});
  try {
    add(*this);
    Schema trial;
    Bind(trial);
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(error.what());
  }
  return plugins_.back().names.empty() ? absl::NotFoundError("it adds no policy")
                                       : absl::OkStatus();
}

std::string_view PolicyCatalogue::TakeName(std::string_view name) {
  constexpr std::array kKeysBesideThem = {"scheduler", "congestion_control", "base_rtt",
                                          "catch_up"};
  CheckName(name);
  if (std::ranges::find(names_, name) != names_.end() ||
      std::ranges::find(kKeysBesideThem, name) != kKeysBesideThem.end()) {
    throw std::invalid_argument(absl::StrCat("the name \"", std::string(name), "\" is taken"));
  }
  const std::string_view taken = names_.emplace_back(name);
  if (!plugins_.empty()) plugins_.back().names.push_back(taken);
  return taken;
}

void PolicyCatalogue::AddPolicy(std::string_view name, std::unique_ptr<Policy<Scheduler>> policy) {
  schedulers_.names.push_back(TakeName(name));
  schedulers_.policies.push_back(std::move(policy));
}

void PolicyCatalogue::AddPolicy(std::string_view name,
                                std::unique_ptr<Policy<CongestionControl>> policy) {
  controls_.names.push_back(TakeName(name));
  controls_.policies.push_back(std::move(policy));
}

void PolicyCatalogue::Bind(Schema& schema) {
  rules_.clear();
  const auto bind = [&](const auto& shelf) {
    for (size_t i = 0; i < shelf.names.size(); ++i) {
      Binder binder(schema, shelf.names[i], rules_);
      if (shelf.policies[i]) shelf.policies[i]->Declare(binder);
    }
  };
  bind(schedulers_);
  bind(controls_);
}

absl::Status PolicyCatalogue::Check(const Schema& schema) const {
  for (const Rule& rule : rules_) {
    if (rule.holds()) continue;
    const absl::Status refusal = schema.Refuse(rule.key, rule.text);
    const std::string origin = OriginOfRival(schema, rule.key, rule.text);
    return origin.empty() ? refusal : RefuseAt(origin, std::string(refusal.message()));
  }
  return absl::OkStatus();
}

}  // namespace fauxnic
