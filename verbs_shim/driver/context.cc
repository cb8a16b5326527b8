// The device, and the objects that hold no queue.

#include "verbs_shim/driver/context.h"

#include <array>
#include <utility>

#include "verbs_shim/driver/objects.h"
#include "verbs_shim/driver/qp_attributes.h"

namespace fauxnic::driver {
namespace {

using channel::Nothing;

absl::Status CheckRegion(const channel::CreateRegion& region) {
  constexpr uint32_t kKnownFlags = (IBV_ACCESS_HUGETLB << 1) - 1;
  constexpr uint32_t kRemoteChanges = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  constexpr uint64_t kPageMask = 0xfff;
  if ((region.access & ~(kKnownFlags | IBV_ACCESS_OPTIONAL_RANGE)) != 0) {
    return absl::InvalidArgumentError("unknown access flag");
  }
  if ((region.access & IBV_ACCESS_ON_DEMAND) != 0) {
    return absl::UnimplementedError("no on-demand paging");
  }
  if ((region.access & kRemoteChanges) != 0 && (region.access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    return absl::InvalidArgumentError("remote write and atomic access need local write too");
  }
  if (region.length == 0 || region.length > ~region.address || region.length - 1 > ~region.iova) {
    return absl::InvalidArgumentError("the range is empty or wraps around");
  }
  if (region.length > kMaxRegionSize) {
    return absl::InvalidArgumentError("the range is longer than max_mr_size");
  }
  if (((region.address ^ region.iova) & kPageMask) != 0) {
    return absl::InvalidArgumentError("address and iova have different offsets in their pages");
  }
  return absl::OkStatus();
}

}  // namespace

Context::Context(Device& device, Reactor& reactor, Arena& arena, AddressSpace& memory,
                 std::shared_ptr<EventSocket> async_events)
    : device_(device),
      reactor_(reactor),
      arena_(arena),
      memory_(memory),
      async_events_(std::move(async_events)) {}

Context::~Context() = default;

Context::Result<channel::QueryDevice> Context::Execute(const channel::QueryDevice& /*command*/) {
  return device_.extended_attributes();
}

Context::Result<channel::QueryPort> Context::Execute(const channel::QueryPort& command) {
  if (command.port != channel::kPortNumber) return absl::InvalidArgumentError("no such port");
  return device_.port_attributes();
}

Context::Result<channel::CreateDomain> Context::Execute(const channel::CreateDomain& /*command*/) {
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.domains.Take());
  return channel::Created{
      domains_.Add(std::make_shared<Domain>(std::move(share), ProtectionDomain{memory_}))};
}

Context::Result<channel::DestroyDomain> Context::Execute(const channel::DestroyDomain& command) {
  FAUXNIC_RETURN_IF_ERROR(domains_.Remove(command.handle).status());
  return Nothing{};
}

Context::Result<channel::CreateRegion> Context::Execute(const channel::CreateRegion& command,
                                                        Attachments& attachments) {
  FAUXNIC_RETURN_IF_ERROR(CheckRegion(command));
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains_.Find(command.domain));
  // The shim has checked every page. Checking the last again keeps a wild length from costing
  // minutes of pinning.
  std::array<std::byte, 1> last{};
  if (command.unpinnable != 0 ||
      memory_.Read({{{command.address + command.length - 1, last}}}) == 0) {
    return absl::OutOfRangeError("the range is not mapped for this access");
  }
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.regions.Take());
  const Region region = {.domain = &domain->model,
                         .address = command.address,
                         .iova = (command.access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : command.iova,
                         .length = command.length,
                         .rights = {static_cast<uint8_t>(command.access)},
                         .page_size = device_.nic.profile().host.page_size};
  const std::shared_ptr<Registration> registration(new Registration{
      .share = std::move(share), .domain = domain, .model = {device_.nic, region}});
  attachments.delay = registration->model.registration_time();
  return channel::CreateRegion::Reply{.handle = regions_.Add(registration),
                                      .key = registration->model.key()};
}

Context::Result<channel::DestroyRegion> Context::Execute(const channel::DestroyRegion& command) {
  FAUXNIC_RETURN_IF_ERROR(regions_.Remove(command.handle).status());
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
                 .domain = command.domain,
                 .gid_index = command.attributes.grh.sgid_index,
                 .traffic_class = route.traffic_class,
                 .hop_limit = route.hop_limit}};
}

Context::Result<channel::DestroyAddress> Context::Execute(const channel::DestroyAddress& command) {
  FAUXNIC_RETURN_IF_ERROR(addresses_.Remove(command.handle).status());
  return Nothing{};
}

}  // namespace fauxnic::driver
