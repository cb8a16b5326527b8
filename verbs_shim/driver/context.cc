// The device, its domains and address handles.

#include "verbs_shim/driver/context.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include <absl/strings/str_cat.h>

#include "verbs_shim/driver/dialect.h"
#include "verbs_shim/driver/errors.h"
#include "verbs_shim/driver/objects.h"
#include "verbs_shim/driver/qp_attributes.h"

namespace fauxnic::driver {
namespace {

using channel::Nothing;

absl::StatusOr<std::shared_ptr<Xrcd>> NewXrcd(Device& device, UniqueFd file) {
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device.domains.Take());
  return std::shared_ptr<Xrcd>(
      new Xrcd{.share = std::move(share), .file = std::move(file), .model = XrcDomain(device.nic)});
}

absl::StatusOr<std::shared_ptr<Xrcd>> XrcdOfFile(Device& device, int fd, int flags) {
  struct stat status{};
  if (fstat(fd, &status) != 0) return SystemError("identify a file");
  std::erase_if(device.xrcds_by_file, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Xrcd>& known = device.xrcds_by_file[{status.st_dev, status.st_ino}];
  if (std::shared_ptr<Xrcd> xrcd = known.lock()) {
    if ((flags & O_EXCL) == 0) return xrcd;
    return absl::InvalidArgumentError("the file has an XRC domain already");
  }
  if ((flags & O_CREAT) == 0) return absl::AbortedError("the file has no XRC domain");
  // Keeping the program's own descriptor would keep its locks on the file too.
  UniqueFd file(open(absl::StrCat("/proc/self/fd/", fd).c_str(), O_PATH | O_CLOEXEC));
  FAUXNIC_ASSIGN_OR_RETURN(std::shared_ptr<Xrcd> xrcd, NewXrcd(device, std::move(file)));
  known = xrcd;
  return xrcd;
}

}  // namespace

Context::Context(Device& device, Reactor& reactor, Arena& arena, AddressSpace& memory,
                 std::shared_ptr<EventSocket> async_events, Supervision supervision)
    : device_(device),
      reactor_(reactor),
      arena_(arena),
      memory_(memory),
      async_events_(std::move(async_events)),
      supervision_(std::move(supervision)),
      device_listener_([this](AsyncEvent event) { OnDeviceEvent(event); }) {
  device.nic.AddListener(device_listener_);
  dialect_ = Dialect::For(*this);
}

Context::~Context() { device_.nic.RemoveListener(device_listener_); }

void Context::OnDeviceEvent(AsyncEvent event) {
  if (lost_) return;
  lost_ = event == AsyncEvent::kDeviceFatal;
  async_events_->Send(
      {.element = lost_ ? 0U : channel::kPortNumber, .type = static_cast<uint32_t>(event)});
}

Context::Result<channel::QueryDevice> Context::Execute(const channel::QueryDevice& /*command*/) {
  return device_.extended_attributes();
}

Context::Result<channel::QueryPort> Context::Execute(const channel::QueryPort& command) {
  if (command.port != channel::kPortNumber) return absl::InvalidArgumentError("no such port");
  return device_.port_attributes();
}

Context::Result<channel::QueryClock> Context::Execute(const channel::QueryClock& /*command*/) {
  return channel::QueryClock::Reply{.time_ps = device_.nic.simulation().now().count(),
                                    .khz = device_.clock_khz()};
}

Context::Result<channel::CreateDomain> Context::Execute(const channel::CreateDomain& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto protecting, domains_.FindOptional(command.protecting));
  if (protecting && protecting->protecting) {
    return absl::InvalidArgumentError("a parent domain can't stand for another");
  }
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.domains.Take());
  const auto domain =
      std::make_shared<Domain>(std::move(share), protecting, ProtectionDomain{memory_});
  domain->handle = domains_.Add(domain);
  return channel::Created{domain->handle};
}

Context::Result<channel::DestroyDomain> Context::Execute(const channel::DestroyDomain& command) {
  FAUXNIC_RETURN_IF_ERROR(domains_.Remove(command.handle).status());
  return Nothing{};
}

Context::Result<channel::OpenXrcd> Context::Execute(const channel::OpenXrcd& command,
                                                    Attachments& fds) {
  const UniqueFd& file = fds.received[0];
  FAUXNIC_ASSIGN_OR_RETURN(
      std::shared_ptr<Xrcd> xrcd,
      file ? XrcdOfFile(device_, file.get(), command.flags) : NewXrcd(device_, UniqueFd()));
  return channel::Created{xrcds_.Add(std::make_shared<XrcdHandle>(std::move(xrcd)))};
}

Context::Result<channel::CloseXrcd> Context::Execute(const channel::CloseXrcd& command) {
  FAUXNIC_RETURN_IF_ERROR(xrcds_.Remove(command.handle).status());
  return Nothing{};
}

Context::Result<channel::CreateAddress> Context::Execute(const channel::CreateAddress& command) {
  FAUXNIC_RETURN_IF_ERROR(CheckAddress(command.attributes));
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains_.Find(command.domain));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.addresses.Take());
  const Route route = RouteFrom(device_, command.attributes);
  return channel::CreateAddress::Reply{
      .handle = addresses_.Add(std::make_shared<AddressHandle>(std::move(share), domain)),
      .vector = {.destination = route.destination.bytes,
                 .flow_label = route.flow_label,
                 .domain = domain->root().handle,
                 .gid_index = command.attributes.grh.sgid_index,
                 .traffic_class = route.traffic_class,
                 .hop_limit = route.hop_limit}};
}

Context::Result<channel::DestroyAddress> Context::Execute(const channel::DestroyAddress& command) {
  FAUXNIC_RETURN_IF_ERROR(addresses_.Remove(command.handle).status());
  return Nothing{};
}

}  // namespace fauxnic::driver
