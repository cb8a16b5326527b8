// Memory on the device.

#include <algorithm>
#include <cstring>
#include <memory>

#include "verbs_shim/channel/mapping.h"
#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"
#include "verbs_shim/preload/provider.h"

namespace fauxnic::shim {
namespace {

struct DeviceMemory : WithPrivateFields<ibv_dm> {
  std::shared_ptr<Context> context;
  Mapping bytes;
  size_t length = 0;
};

// As on hardware, the processor reaches it only in whole words of 4 bytes.
int CheckCopy(const DeviceMemory& memory, uint64_t offset, size_t length) {
  if (offset > memory.length || length > memory.length - offset) return Result(EFAULT);
  return Result((offset | length) % 4 != 0 ? EINVAL : 0);
}

int CopyTo(ibv_dm* dm, uint64_t offset, const void* source, size_t length) {
  const auto& memory = Own<DeviceMemory>(dm);
  if (const int error = CheckCopy(memory, offset, length)) return error;
  std::copy_n(static_cast<const std::byte*>(source), length, memory.bytes.get() + offset);
  return 0;
}

int CopyFrom(void* destination, ibv_dm* dm, uint64_t offset, size_t length) {
  const auto& memory = Own<DeviceMemory>(dm);
  if (const int error = CheckCopy(memory, offset, length)) return error;
  std::copy_n(memory.bytes.get() + offset, length, static_cast<std::byte*>(destination));
  return 0;
}

}  // namespace

// Offsets start at 0, so they have any alignment that is asked for.
ibv_dm* AllocDm(ibv_context* verbs, ibv_alloc_dm_attr* attributes) {
  if (attributes->comp_mask != 0) return NoObject(EINVAL);
  auto memory = std::make_unique<DeviceMemory>();
  memory->verbs.context = verbs;
  if (const int error = Context::Of(verbs).OrStandIn(memory->context)) return NoObject(error);
  memory->length = attributes->length;
  void* const start = mmap(nullptr, memory->length, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return NoObject(errno);
  memory->bytes = Mapping(static_cast<std::byte*>(start), Unmap{memory->length});

  channel::Created created{};
  const channel::CreateDeviceMemory command = {.address = reinterpret_cast<uint64_t>(start),
                                               .length = memory->length};
  if (const int error = memory->context->Call(command, created)) {
    memory.reset();
    return NoObject(error);
  }
  memory->verbs.memcpy_to_dm = CopyTo;
  memory->verbs.memcpy_from_dm = CopyFrom;
  memory->verbs.comp_mask = IBV_DM_MASK_HANDLE;
  memory->verbs.handle = created.handle;
  return &memory.release()->verbs;
}

int FreeDm(ibv_dm* dm) {
  auto& memory = Own<DeviceMemory>(dm);
  if (const int error = Destroy<channel::DestroyDeviceMemory>(*memory.context, dm->handle)) {
    return Result(error);
  }
  delete &memory;
  return 0;
}

}  // namespace fauxnic::shim
