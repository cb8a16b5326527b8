// The device, the doorbells and the JFCs.

#include "verbs_shim/driver/urma/urma_dialect.h"

#include <absl/strings/str_cat.h>

namespace fauxnic::driver {

std::unique_ptr<Dialect> MakeUrmaDialect(Context& context) {
  return std::make_unique<urma::UrmaDialect>(context);
}

namespace urma {

namespace commands = channel::urma;

std::optional<Dialect::Reply> UrmaDialect::Answer(channel::CommandType type,
                                                  std::span<const std::byte> body,
                                                  Attachments& fds) {
  using namespace commands;  // NOLINT(google-build-using-namespace): this lists all of it.
  return AnswerAmong<DescribeDevice, CreateJfc, WakeJfc, DestroyJfc, CreateJfr, ModifyJfr,
                     DestroyJfr, CreateJfs, ModifyJfs, FlushJfs, DestroyJfs>(*this, type, body,
                                                                             fds);
}

void UrmaDialect::Ring(const abi::Doorbell& doorbell, Time begun_at) {
  const auto found = senders_by_number_.find(doorbell.qp);
  if (found != senders_by_number_.end() && doorbell.kind == abi::DoorbellKind::kSend) {
    found->second->RingDoorbell(doorbell.produced, begun_at);
  }
}

UrmaDialect::Result<commands::DescribeDevice> UrmaDialect::Execute(
    const commands::DescribeDevice& /*command*/) {
  const Profile::Limits& limits = device().limits;
  return commands::DescribeDevice::Reply{
      .guid = device().attributes().node_guid,
      .bits_per_second = device().nic.port_rate().bits_per_second(),
      .max_message = kMaxMessageSize,
      .max_jfcs = limits.max_cq,
      .max_jfc_depth = limits.max_cqe,
      .max_send_queues = limits.max_qp,
      .max_jfrs = limits.max_srq,
      .max_depth = limits.max_qp_wr,
      .max_segments = limits.max_sge,
      .max_inline = limits.max_inline_data,
      .mtu = device().active_mtu(),
      .link_up = device().port_attributes().state == IBV_PORT_ACTIVE ? 1U : 0U};
}

UrmaDialect::Result<commands::CreateJfc> UrmaDialect::Execute(const commands::CreateJfc& command) {
  if (command.depth == 0 || command.depth > device().limits.max_cqe) {
    return absl::InvalidArgumentError(
        absl::StrCat("depth must be from 1 to ", device().limits.max_cqe));
  }
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfce, channels().FindOptional(command.channel));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device().cqs.Take());
  FAUXNIC_ASSIGN_OR_RETURN(Arena::Block memory, arena().Allocate(JfcRing::SizeFor(command.depth)));
  std::byte* const ring = memory.get();
  const std::shared_ptr<OwnedJfc> jfc(
      new OwnedJfc{.share = std::move(share),
                   .completion_events = {jfce, command.element},
                   .async_events = {async_events(), command.async_element},
                   .memory = std::move(memory),
                   .ring = {ring, command.depth, completion_written()},
                   .nic = device().nic});
  const channel::Handle handle = jfcs_.Add(jfc);
  return commands::QueueCreated{
      .handle = handle, .number = handle, .ring = Arena::OffsetOf(jfc->memory)};
}

UrmaDialect::Result<commands::WakeJfc> UrmaDialect::Execute(const commands::WakeJfc& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfc, jfcs_.Find(command.handle));
  if (jfc->ring.TakeNotification(/*solicited=*/true)) jfc->completion_events.Raise();
  return channel::Nothing{};
}

UrmaDialect::Result<commands::DestroyJfc> UrmaDialect::Execute(const commands::DestroyJfc& command,
                                                               Attachments& fds) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto jfc, jfcs_.Remove(command.handle));
  return commands::DestroyJfc::Reply{
      .async_events = jfc->async_events.Finish(fds.received[0].get()),
      .completion_events = jfc->completion_events.Finish(fds.received[1].get())};
}

}  // namespace urma
}  // namespace fauxnic::driver
