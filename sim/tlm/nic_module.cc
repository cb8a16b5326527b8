#include "fauxnic/nic_module.h"

#include <optional>
#include <span>
#include <stdexcept>
#include <utility>

#include <tlm_utils/simple_target_socket.h>

#include "nic_model/nic.h"
#include "sim/report/statistics.h"
#include "sim/tlm/ethernet_port.h"
#include "sim/tlm/firmware.h"
#include "sim/tlm/initiators.h"
#include "sim/tlm/model_thread.h"
#include "sim/tlm/register_file.h"
#include "sim/tlm/settings.h"

namespace fauxnic {
namespace {

using systemc::ModelThread;
using systemc::RegisterFile;

// Leaves the model room to add its own delays and timeouts.
constexpr Time kLatestInput = kNever / 2;

Config CheckedConfig(const std::string& module, const NicModule::Options& options) {
  const std::string prefix = "fauxnic: " + module;
  const auto refuse = [&](const std::string& why) {
    return std::invalid_argument(prefix + ": " + why);
  };
  if (sc_core::sc_get_time_resolution().to_string() != "1 ps") {
    throw refuse("the time resolution must be SystemC's default, 1 ps");
  }
  absl::StatusOr<Config> config =
      systemc::ConfigFor(options.host, options.profile, options.settings);
  if (!config.ok()) throw refuse(std::string(config.status().message()));
  for (const std::string& warning : config->warnings) {
    SC_REPORT_WARNING(prefix.c_str(), warning.c_str());
  }
  return *std::move(config);
}

// What both target sockets ask of a transaction.
tlm::tlm_response_status Vet(const tlm::tlm_generic_payload& payload,
                             const sc_core::sc_time& delay) {
  if (payload.get_byte_enable_ptr() != nullptr) return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
  // Many initiators leave the streaming width at 0 to mean that they don't stream.
  const unsigned width = payload.get_streaming_width();
  if (width != 0 && width < payload.get_data_length()) return tlm::TLM_BURST_ERROR_RESPONSE;
  if (!payload.is_read() && !payload.is_write()) return tlm::TLM_COMMAND_ERROR_RESPONSE;
  const sc_core::sc_time latest = systemc::ToSystemC(kLatestInput);
  const bool in_range = delay < latest && sc_core::sc_time_stamp() < latest - delay;
  return in_range && payload.get_data_ptr() != nullptr ? tlm::TLM_OK_RESPONSE
                                                       : tlm::TLM_GENERIC_ERROR_RESPONSE;
}

tlm::tlm_response_status ResponseFor(RegisterFile::Outcome outcome) {
  switch (outcome) {
    case RegisterFile::Outcome::kDone: return tlm::TLM_OK_RESPONSE;
    case RegisterFile::Outcome::kBadSize: return tlm::TLM_BURST_ERROR_RESPONSE;
    case RegisterFile::Outcome::kBadAddress: return tlm::TLM_ADDRESS_ERROR_RESPONSE;
    case RegisterFile::Outcome::kWrongDirection: return tlm::TLM_COMMAND_ERROR_RESPONSE;
    default: return tlm::TLM_GENERIC_ERROR_RESPONSE;
  }
}

std::span<std::byte> DataOf(const tlm::tlm_generic_payload& payload) {
  return {reinterpret_cast<std::byte*>(payload.get_data_ptr()), payload.get_data_length()};
}

Time TimeAfter(const sc_core::sc_time& delay) {
  return systemc::KernelTime() + Time(delay.value());
}

}  // namespace

class __attribute__((visibility("hidden"))) NicModule::Parts final : RegisterFile::Listener {
 public:
  Parts(const Options& options, Config config);
  ~Parts() override { memory_.Abandon(); }

 private:
  friend NicModule;

  void Access(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
  void Receive(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
  void OnCommand(device::Command command, const systemc::Arguments& arguments) override;
  void OnDoorbell(uint64_t doorbell_register, uint64_t value) override;
  void Raise(uint64_t causes);
  void UpdateInterrupt();

  const Config config_;
  Statistics statistics_;
  Simulation simulation_;
  ModelThread thread_;

  tlm_utils::simple_target_socket<Parts> mmio_{"mmio"};
  tlm_utils::simple_target_socket<Parts> ethernet_in_{"ethernet_in"};
  systemc::DmaInitiator memory_{thread_};
  systemc::FrameInitiator wire_{thread_};
  sc_core::sc_out<bool> interrupt_{"interrupt"};
  sc_core::sc_event interrupt_changed_;
  bool interrupting_ = false;

  RegisterFile registers_;
  Time access_time_{};  // Of the access that the registers are handling.
  systemc::EthernetPort port_;
  Nic nic_;
  systemc::Firmware firmware_;
};

NicModule::Parts::Parts(const Options& options, Config config)
    : config_(std::move(config)),
      simulation_(config_.seed),
      thread_(simulation_.events, options.run_ahead),
      registers_(options.host),
      port_(simulation_, options.host, config_, wire_),
      nic_(simulation_, options.host, config_.nic, config_.pacing.policies, port_),
      firmware_(nic_, memory_, [this](uint64_t causes) { Raise(causes); }) {
  simulation_.observers.push_back(&statistics_);
  port_.ConnectTo(nic_);
  mmio_.register_b_transport(this, &Parts::Access);
  ethernet_in_.register_b_transport(this, &Parts::Receive);

  // A signal allows one writer, and both the model and the CPU change the causes.
  sc_core::sc_spawn_options driver;
  driver.spawn_method();
  driver.set_sensitivity(&interrupt_changed_);
  sc_core::sc_spawn([this] { interrupt_.write(interrupting_); }, "interrupter", &driver);
}

void NicModule::Parts::Access(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  payload.set_response_status(Vet(payload, delay));
  if (!payload.is_response_ok()) return;
  access_time_ = TimeAfter(delay);
  payload.set_response_status(ResponseFor(
      payload.is_read() ? registers_.Read(payload.get_address(), DataOf(payload))
                        : registers_.Write(payload.get_address(), DataOf(payload), *this)));
  UpdateInterrupt();
}

void NicModule::Parts::Receive(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  payload.set_response_status(payload.is_read() ? tlm::TLM_COMMAND_ERROR_RESPONSE
                                                : Vet(payload, delay));
  if (!payload.is_response_ok()) return;
  if (std::optional<std::function<void()>> arrive = port_.Parse(DataOf(payload))) {
    thread_.Submit(TimeAfter(delay), ModelThread::Source::kEthernet, *std::move(arrive));
  } else {
    payload.set_response_status(tlm::TLM_GENERIC_ERROR_RESPONSE);
  }
}

void NicModule::Parts::OnCommand(device::Command command, const systemc::Arguments& arguments) {
  thread_.Submit(access_time_, ModelThread::Source::kRegisters, [this, command, arguments] {
    const systemc::Reply reply = firmware_.Execute(command, arguments);
    thread_.AwaitKernel();
    registers_.FinishCommand(reply);
    UpdateInterrupt();
  });
}

void NicModule::Parts::OnDoorbell(uint64_t doorbell_register, uint64_t value) {
  thread_.Submit(access_time_, ModelThread::Source::kRegisters,
                 [this, doorbell_register, value] { firmware_.Ring(doorbell_register, value); });
}

void NicModule::Parts::Raise(uint64_t causes) {
  if (memory_.gone()) return;
  thread_.AwaitKernel();
  registers_.Raise(causes);
  UpdateInterrupt();
}

void NicModule::Parts::UpdateInterrupt() {
  if (interrupting_ == registers_.interrupting()) return;
  interrupting_ = !interrupting_;
  interrupt_changed_.notify(sc_core::SC_ZERO_TIME);
}

NicModule::NicModule(const sc_core::sc_module_name& name, const Options& options)
    : sc_module(name),
      parts_(std::make_unique<Parts>(options, CheckedConfig(this->name(), options))) {}

NicModule::~NicModule() = default;

tlm::tlm_target_socket<>& NicModule::mmio() { return parts_->mmio_; }
tlm::tlm_initiator_socket<>& NicModule::dma() { return parts_->memory_.socket(); }
tlm::tlm_target_socket<>& NicModule::ethernet_in() { return parts_->ethernet_in_; }
tlm::tlm_initiator_socket<>& NicModule::ethernet_out() { return parts_->wire_.socket(); }
sc_core::sc_out<bool>& NicModule::interrupt() { return parts_->interrupt_; }
uint64_t NicModule::digest() const { return parts_->statistics_.digest(); }

}  // namespace fauxnic
