// Queries and address handles.

#include <algorithm>
#include <cstring>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"
#include "verbs_shim/preload/provider.h"

namespace fauxnic::shim {
namespace {

template <typename Command>
int Query(ibv_context* verbs, const Command& command, typename Command::Reply& reply) {
  std::shared_ptr<Context> context;
  if (const int error = Context::Of(verbs).OrStandIn(context)) return Result(error);
  return Result(context->Call(command, reply));
}

}  // namespace

// The program's headers may be older or newer than ours, and `size` is from them.
int QueryDevice(ibv_context* verbs, const ibv_query_device_ex_input* input,
                ibv_device_attr_ex* attributes, size_t size) {
  if ((input != nullptr && input->comp_mask != 0) || size < sizeof(ibv_device_attr)) {
    return Result(EINVAL);
  }
  ibv_device_attr_ex known{};
  if (const int error = Query(verbs, channel::QueryDevice{}, known)) return error;
  std::memset(attributes, 0, size);
  std::memcpy(attributes, &known, std::min(size, sizeof(known)));
  return 0;
}

int QueryPort(ibv_context* verbs, uint8_t port, ibv_port_attr* attributes) {
  return Query(verbs, channel::QueryPort{port}, *attributes);
}

// As in mlx5, the raw clock's nanoseconds are the device's ticks.
int QueryRtValues(ibv_context* verbs, ibv_values_ex* values) {
  if ((values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK) != 0) return Result(EINVAL);
  if (values->comp_mask == 0) return 0;
  channel::QueryClock::Reply clock{};
  if (const int error = Query(verbs, channel::QueryClock{}, clock)) return error;
  values->raw_clock = {.tv_sec = 0,
                       .tv_nsec = static_cast<int64_t>(abi::TicksAt(clock.time_ps, clock.khz))};
  return 0;
}

ibv_ah* CreateAh(ibv_pd* pd, ibv_ah_attr* attributes) {
  channel::CreateAddress::Reply created{};
  const channel::CreateAddress command = {.domain = pd->handle, .attributes = *attributes};
  if (const int error = Context::Of(pd->context).Call(command, created)) return NoObject(error);
  auto* const ah = new AddressHandle;
  ah->verbs.handle = created.handle;
  ah->vector = created.vector;
  return &ah->verbs;
}

int DestroyAh(ibv_ah* ah) {
  return DestroyAndFree<channel::DestroyAddress>(Own<AddressHandle>(ah));
}

}  // namespace fauxnic::shim
