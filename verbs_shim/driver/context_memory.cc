// Memory regions, memory windows and device memory.

#include <algorithm>
#include <array>
#include <utility>

#include "nic_model/abi/fingerprint.h"
#include "verbs_shim/driver/context.h"
#include "verbs_shim/driver/objects.h"

namespace fauxnic::driver {
namespace {

using channel::Nothing;

static_assert(static_cast<int>(WindowType::kType2) == IBV_MW_TYPE_2);
static_assert(static_cast<int>(Access::kBindWindow) == IBV_ACCESS_MW_BIND);

absl::Status CheckAccess(uint32_t access) {
  constexpr uint32_t kKnownFlags = (IBV_ACCESS_HUGETLB << 1) - 1;
  constexpr uint32_t kRemoteChanges = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  if ((access & ~(kKnownFlags | IBV_ACCESS_OPTIONAL_RANGE)) != 0) {
    return absl::InvalidArgumentError("unknown access flag");
  }
  if ((access & kRemoteChanges) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    return absl::InvalidArgumentError("remote write and atomic access need local write too");
  }
  return absl::OkStatus();
}

absl::Status CheckRange(const channel::CreateRegion& region) {
  constexpr uint64_t kPageMask = 0xfff;
  const bool implicit = (region.access & IBV_ACCESS_ON_DEMAND) != 0 && region.address == 0 &&
                        region.iova == 0 && region.length == SIZE_MAX;
  if (implicit) return absl::OkStatus();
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

absl::Status CheckRange(const channel::CreateRegion& region, const DeviceMemory& memory) {
  if ((region.access & (IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND)) != IBV_ACCESS_ZERO_BASED) {
    return absl::InvalidArgumentError(
        "a region of device memory is zero-based, and always present");
  }
  if (region.address > memory.length || region.length > memory.length - region.address) {
    return absl::InvalidArgumentError("the range is not within the device memory");
  }
  return absl::OkStatus();
}

// As Linux counts it: in whole pages, and again for each registration of the same ones.
uint64_t LockedBy(const Region& region) {
  if (region.backing != Backing::kPinned) return 0;
  return ((region.address % kSmallPage) + region.length + kSmallPage - 1) / kSmallPage * kSmallPage;
}

absl::Status CheckNoWindows(const Registration& registration) {
  if (!registration.model.has_windows()) return absl::OkStatus();
  return absl::FailedPreconditionError("a memory window is bound to it");
}

}  // namespace

absl::StatusOr<Region> Context::Describe(const channel::CreateRegion& command) {
  FAUXNIC_RETURN_IF_ERROR(CheckAccess(command.access));
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains_.Find(command.domain));
  FAUXNIC_ASSIGN_OR_RETURN(const auto on_chip,
                           device_memories_.FindOptional(command.device_memory));
  FAUXNIC_RETURN_IF_ERROR(on_chip ? CheckRange(command, *on_chip) : CheckRange(command));
  Region region = {.domain = &domain->model(),
                   .address = command.address,
                   .iova = (command.access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : command.iova,
                   .length = command.length,
                   .rights = {static_cast<uint8_t>(command.access)},
                   .relaxed = (command.access & IBV_ACCESS_RELAXED_ORDERING) != 0,
                   .has_token = command.has_token != 0,
                   .token = command.token,
                   .page_size = device_.nic.profile().host.page_size};
  // The shim has checked every page to be pinned. Checking the last again keeps a wild length from
  // costing minutes of pinning.
  std::array<std::byte, 1> last{};
  if (on_chip) {
    region.backing = Backing::kOnChip;
    region.address += on_chip->address;
  } else if ((command.access & IBV_ACCESS_ON_DEMAND) != 0) {
    region.backing = Backing::kOnDemand;
  } else if (command.unpinnable != 0 ||
             memory_.Read({{{command.address + command.length - 1, last}}}) == 0) {
    return absl::OutOfRangeError("the range is not mapped for this access");
  }
  return region;
}

Context::Result<channel::CreateRegion> Context::Execute(const channel::CreateRegion& command,
                                                        Attachments& reply) {
  FAUXNIC_ASSIGN_OR_RETURN(const Region region, Describe(command));
  if (LockedBy(region) > 0) FAUXNIC_RETURN_IF_ERROR(supervision_.may_lock(LockedBy(region)));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.regions.Take());
  locked_bytes_ += LockedBy(region);
  const std::shared_ptr<Registration> registration(
      new Registration{.share = std::move(share),
                       .domain = *domains_.Find(command.domain),
                       .device_memory = *device_memories_.FindOptional(command.device_memory),
                       .model = {device_.nic, region}});
  reply.delay = registration->model.registration_time();
  return channel::CreateRegion::Reply{.handle = regions_.Add(registration),
                                      .key = registration->model.key()};
}

// A failure changes nothing.
Context::Result<channel::ModifyRegion> Context::Execute(const channel::ModifyRegion& command,
                                                        Attachments& reply) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto registration, regions_.Find(command.handle));
  if (registration->device_memory || command.becomes.device_memory != channel::kNoHandle) {
    return absl::InvalidArgumentError("a region of device memory can't be changed");
  }
  FAUXNIC_RETURN_IF_ERROR(CheckNoWindows(*registration));
  FAUXNIC_ASSIGN_OR_RETURN(const Region region, Describe(command.becomes));
  const uint64_t locked_before = LockedBy(registration->model.region());
  if (LockedBy(region) > locked_before) {
    FAUXNIC_RETURN_IF_ERROR(supervision_.may_lock(LockedBy(region) - locked_before));
  }
  locked_bytes_ += LockedBy(region) - locked_before;
  registration->model.Reregister(region);
  registration->domain = *domains_.Find(command.becomes.domain);
  reply.delay = registration->model.registration_time();
  return Nothing{};
}

Context::Result<channel::DestroyRegion> Context::Execute(const channel::DestroyRegion& command) {
  FAUXNIC_ASSIGN_OR_RETURN(auto registration, regions_.Find(command.handle));
  FAUXNIC_RETURN_IF_ERROR(CheckNoWindows(*registration));
  registration.reset();
  FAUXNIC_ASSIGN_OR_RETURN(const auto removed, regions_.Remove(command.handle));
  locked_bytes_ -= LockedBy(removed->model.region());
  return Nothing{};
}

uint64_t Context::FingerprintOf(const ProtectionDomain& domain, const SendRequest& read) {
  device_.nic.Settle();
  abi::Fingerprint fingerprint;
  std::vector<std::byte> block(std::min<uint64_t>(read.length, abi::Fingerprint::kBlockSize));
  for (const Segment& segment : read.segments) {
    const std::optional<uint64_t> start =
        device_.nic.mmu().Translate({domain}, segment, Access::kLocalWrite);
    for (uint64_t done = 0; done < segment.length; done += block.size()) {
      const auto bytes =
          std::span(block).first(std::min<uint64_t>(block.size(), segment.length - done));
      if (!start || memory_.Read({{{*start + done, bytes}}}) == 0) return 0;
      fingerprint.Add(bytes);
    }
  }
  return fingerprint.value();
}

// The errors are those of ibv_advise_mr(3).
Context::Result<channel::Prefetch> Context::Execute(const channel::Prefetch& command,
                                                    Attachments& reply) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains_.Find(command.domain));
  Mmu& mmu = device_.nic.mmu();
  const Segment segment = {command.segment.addr, command.segment.length, command.segment.lkey};
  if (!mmu.InUse(segment.key)) return absl::NotFoundError("no region has that key");
  const Region& region = mmu.RegionOf(segment.key);
  if (mmu.IsWindow(segment.key) || region.backing != Backing::kOnDemand) {
    return absl::InvalidArgumentError("the key is not that of an on-demand region");
  }
  const bool writable = region.rights.Allow(Access::kLocalWrite);
  if (region.domain != &domain->model() ||
      (command.advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE && !writable)) {
    return absl::UnauthenticatedError("the region is of another domain, or isn't writable");
  }
  const std::optional<uint64_t> address =
      mmu.Translate({domain->model()}, segment, Access::kLocalRead);
  if (!address) return absl::OutOfRangeError("the range is not within the region");

  if (command.advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT) {
    mmu.Map(segment.key, *address, segment.length, writable);
  } else {
    const Time present_at = mmu.PageIn(segment.key, *address, segment.length,
                                       command.advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE);
    if (command.waits != 0) reply.delay = present_at - device_.nic.simulation().now();
  }
  return channel::Prefetch::Reply{*address};
}

Context::Result<channel::CreateWindow> Context::Execute(const channel::CreateWindow& command) {
  if (command.type != IBV_MW_TYPE_1 && command.type != IBV_MW_TYPE_2) {
    return absl::InvalidArgumentError("a window is of type 1 or 2");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains_.Find(command.domain));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.windows.Take());
  const std::shared_ptr<Window> window(
      new Window{.share = std::move(share),
                 .domain = domain,
                 .model = {device_.nic, domain->model(), static_cast<WindowType>(command.type)}});
  return channel::CreateWindow::Reply{.handle = windows_.Add(window),
                                      .key = window->model.first_key()};
}

Context::Result<channel::DestroyWindow> Context::Execute(const channel::DestroyWindow& command) {
  FAUXNIC_RETURN_IF_ERROR(windows_.Remove(command.handle).status());
  return Nothing{};
}

Context::Result<channel::CreateDeviceMemory> Context::Execute(
    const channel::CreateDeviceMemory& command) {
  if (device_.limits.max_dm_size == 0) return absl::UnimplementedError("no device memory");
  if (command.length == 0 || command.length > device_.limits.max_dm_size) {
    return absl::InvalidArgumentError("the length must be from 1 to max_dm_size");
  }
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.memory.Take(command.length));
  return channel::Created{device_memories_.Add(
      std::make_shared<DeviceMemory>(std::move(share), command.address, command.length))};
}

Context::Result<channel::DestroyDeviceMemory> Context::Execute(
    const channel::DestroyDeviceMemory& command) {
  FAUXNIC_RETURN_IF_ERROR(device_memories_.Remove(command.handle).status());
  return Nothing{};
}

}  // namespace fauxnic::driver
