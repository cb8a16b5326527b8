// JFRs, JFSs and jetties.

#include <urma_types.h>

#include <functional>

#include <absl/strings/str_cat.h>

#include "nic_model/jetty/switchboard.h"
#include "verbs_shim/driver/urma/urma_dialect.h"

namespace fauxnic::driver::urma {
namespace {

namespace commands = channel::urma;

// Programs choose well-known ids below this, so those that are handed out start here.
constexpr uint32_t kFirstUnreserved = 1024;

absl::Status CheckRange(const char* field, uint32_t value, uint32_t least, uint32_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(field, " is ", value, ", and must be from ", least, " to ", most));
}

absl::Status CheckShape(const WorkRingShape& shape, const Profile::Limits& limits) {
  FAUXNIC_RETURN_IF_ERROR(CheckRange("depth", shape.depth, 1, limits.max_qp_wr));
  FAUXNIC_RETURN_IF_ERROR(CheckRange("max_sge", shape.max_segments, 0, limits.max_sge));
  return CheckRange("max_inline_data", shape.max_inline, 0, limits.max_inline_data);
}

absl::StatusOr<uint32_t> ChooseNumber(Switchboard& switchboard, uint32_t wanted) {
  if (wanted == 0) {
    if (const auto number = switchboard.FreeNumber(kFirstUnreserved)) return *number;
    return absl::ResourceExhaustedError("the device has no id left");
  }
  FAUXNIC_RETURN_IF_ERROR(
      CheckRange("id", wanted, Switchboard::kFirstNumber, Switchboard::kLastNumber));
  if (switchboard.Find(wanted) == nullptr) return wanted;
  return absl::AlreadyExistsError(
      absl::StrCat("another JFS, JFR or jetty of this host has the id ", wanted));
}

std::string_view ServiceOf(uint32_t mode) {
  if (mode == URMA_TM_UM) return "urma-um";
  return mode == URMA_TM_RC ? "urma-rc" : "urma-rm";
}

absl::StatusOr<JfsSettings> SettingsOf(const commands::CreateJfs& command, uint32_t mtu) {
  constexpr Time kTimeoutUnit = 4096ns;
  FAUXNIC_RETURN_IF_ERROR(CheckRange("priority", command.priority, 0, URMA_MAX_PRIORITY));
  FAUXNIC_RETURN_IF_ERROR(
      CheckRange("rnr_retry", command.rnr_retry, 0, JfsSettings::kEndlessRetries));
  FAUXNIC_RETURN_IF_ERROR(CheckRange("err_timeout", command.err_timeout, 0, 31));
  JfsSettings settings;
  const bool ordered_below = command.order_type == URMA_OL || command.order_type == URMA_OT;
  settings.assurance = command.mode == URMA_TM_UM ? Assurance::kUnreliable
                       : ordered_below            ? Assurance::kInOrder
                                                  : Assurance::kReliable;
  if (command.mode == URMA_TM_UM) settings.max_send = mtu;
  settings.completes_in_order = command.outorder_comp == 0;
  settings.rnr_retry = static_cast<uint8_t>(command.rnr_retry);
  settings.timeout = kTimeoutUnit * (int64_t{1} << command.err_timeout);
  settings.priority =
      static_cast<uint8_t>(command.priority * kPriorityCount / (URMA_MAX_PRIORITY + 1));
  settings.suspends_on_error = command.error_suspend != 0;
  return settings;
}

absl::Status CheckMove(JettyState from, JettyState to) {
  if (from == JettyState::kError && (to == JettyState::kReady || to == JettyState::kSuspended)) {
    return absl::InvalidArgumentError("a queue leaves the state ERROR only for RESET");
  }
  if (from == JettyState::kReset && to > JettyState::kReady) {
    return absl::InvalidArgumentError("a queue leaves the state RESET only for READY");
  }
  return absl::OkStatus();
}

}  // namespace

UrmaDialect::Result<commands::CreateJfr> UrmaDialect::Execute(const commands::CreateJfr& command) {
  const WorkRingShape shape = {
      .depth = command.depth, .max_segments = command.max_segments, .cookie = command.cookie};
  FAUXNIC_RETURN_IF_ERROR(CheckShape(shape, device().limits));
  FAUXNIC_RETURN_IF_ERROR(CheckRange("min_rnr_timer", command.min_rnr_timer, 0, 31));
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains().Find(command.domain));
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfc, jfcs_.Find(command.jfc));
  FAUXNIC_ASSIGN_OR_RETURN(const uint32_t number,
                           ChooseNumber(device().nic.switchboard(), command.number));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device().srqs.Take());
  FAUXNIC_ASSIGN_OR_RETURN(Arena::Block memory,
                           arena().Allocate(NativeReceiveRing::SizeFor(shape)));

  const std::shared_ptr<OwnedJfr> jfr(new OwnedJfr{
      .jfc = jfc,
      .queue = {
          std::move(share), domain, {async_events(), command.element}, std::move(memory), shape}});
  const TargetSettings settings = {
      .reliable = command.mode != URMA_TM_UM,
      .token = command.has_token != 0 ? std::optional(command.token) : std::nullopt,
      .min_rnr_timer = static_cast<uint8_t>(command.min_rnr_timer)};
  jfr->model = std::make_unique<Jfr>(
      device().nic, jfr->queue.model, settings,
      Jfr::Address{number, ServiceOf(command.mode), jfc->model, jfr->queue.async_events.Handler()});
  return commands::QueueCreated{jfrs_.Add(jfr), number, Arena::OffsetOf(jfr->queue.memory)};
}

// A failure changes nothing.
UrmaDialect::Result<commands::ModifyJfr> UrmaDialect::Execute(const commands::ModifyJfr& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfr, jfrs_.Find(command.handle));
  Jfr& model = *jfr->model;
  FAUXNIC_RETURN_IF_ERROR(CheckRange("mask", command.mask, 0, JFR_RX_THRESHOLD | JFR_STATE));
  const bool sets_threshold = (command.mask & JFR_RX_THRESHOLD) != 0;
  if (sets_threshold)
    FAUXNIC_RETURN_IF_ERROR(
        CheckRange("rx_threshold", command.threshold, 0, jfr->queue.shape.depth));
  if ((command.mask & JFR_STATE) != 0) {
    FAUXNIC_RETURN_IF_ERROR(CheckRange("state", command.state, 0, URMA_JFR_STATE_ERROR));
    const JettyState state = command.state == URMA_JFR_STATE_ERROR
                                 ? JettyState::kError
                                 : static_cast<JettyState>(command.state);
    FAUXNIC_RETURN_IF_ERROR(CheckMove(model.state(), state));
    model.Modify(state);
  }
  if (sets_threshold) model.receives().set_limit(command.threshold);
  return commands::ModifyJfr::Reply{
      .threshold = model.receives().limit(),
      .state = std::min<uint32_t>(static_cast<uint32_t>(model.state()), URMA_JFR_STATE_ERROR)};
}

UrmaDialect::Result<commands::DestroyJfr> UrmaDialect::Execute(const commands::DestroyJfr& command,
                                                               Attachments& fds) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfr, jfrs_.Remove(command.handle));
  jfr->model.reset();
  return commands::DestroyJfr::Reply{jfr->queue.async_events.Finish(fds.received[0].get()), 0};
}

UrmaDialect::Result<commands::CreateJfs> UrmaDialect::Execute(const commands::CreateJfs& command) {
  const WorkRingShape shape = {command.depth, command.max_segments, command.max_inline,
                               command.cookie};
  FAUXNIC_RETURN_IF_ERROR(CheckShape(shape, device().limits));
  FAUXNIC_ASSIGN_OR_RETURN(const JfsSettings settings,
                           SettingsOf(command, BytesOf(device().active_mtu())));
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains().Find(command.domain));
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfc, jfcs_.Find(command.jfc));
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfr, jfrs_.FindOptional(command.jfr));
  FAUXNIC_ASSIGN_OR_RETURN(const auto receive_jfc,
                           jfcs_.Find(jfr ? command.receive_jfc : command.jfc));
  FAUXNIC_ASSIGN_OR_RETURN(const uint32_t number,
                           ChooseNumber(device().nic.switchboard(), command.number));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device().qps.Take());
  FAUXNIC_ASSIGN_OR_RETURN(Arena::Block memory, arena().Allocate(JfsRing::SizeFor(shape)));

  std::byte* const ring = memory.get();
  const std::shared_ptr<OwnedJfs> jfs(
      new OwnedJfs{.share = std::move(share),
                   .domain = domain,
                   .jfc = jfc,
                   .jfr = jfr,
                   .receive_jfc = receive_jfc,
                   .async_events = {async_events(), command.element},
                   .memory = std::move(memory),
                   .ring = {ring, shape, settings.completes_in_order}});
  if (checks_buffers()) {
    jfs->ring.native().Witness([this, &model = domain->model()](const SendRequest& read) {
      return FingerprintOf(model, read);
    });
  }
  const Jfs::Parts parts = {number,     ServiceOf(command.mode),    domain->model(), jfs->ring,
                            jfc->model, jfs->async_events.Handler()};
  jfs->model =
      jfr ? std::make_unique<Jetty>(device().nic, parts, settings, *jfr->model, receive_jfc->model)
          : std::make_unique<Jfs>(device().nic, parts, settings);
  senders_by_number_[number] = jfs->model.get();
  return commands::QueueCreated{senders_.Add(jfs), number, Arena::OffsetOf(jfs->memory)};
}

UrmaDialect::Result<commands::ModifyJfs> UrmaDialect::Execute(const commands::ModifyJfs& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfs, senders_.Find(command.handle));
  if (command.changes_state != 0) {
    FAUXNIC_RETURN_IF_ERROR(CheckRange("state", command.state, 0, URMA_JETTY_STATE_ERROR));
    const auto state = static_cast<JettyState>(command.state);
    FAUXNIC_RETURN_IF_ERROR(CheckMove(jfs->model->state(), state));
    jfs->model->Modify(state);
  }
  return commands::ModifyJfs::Reply{static_cast<uint32_t>(jfs->model->state())};
}

UrmaDialect::Result<commands::FlushJfs> UrmaDialect::Execute(const commands::FlushJfs& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfs, senders_.Find(command.handle));
  const uint64_t before = jfs->model->outstanding();
  jfs->model->DiscardUnbegun();
  return commands::FlushJfs::Reply{before - jfs->model->outstanding()};
}

UrmaDialect::Result<commands::DestroyJfs> UrmaDialect::Execute(const commands::DestroyJfs& command,
                                                               Attachments& fds) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfs, senders_.Remove(command.handle));
  senders_by_number_.erase(jfs->model->number());
  jfs->model.reset();
  return commands::DestroyJfs::Reply{jfs->async_events.Finish(fds.received[0].get()), 0};
}

}  // namespace fauxnic::driver::urma
