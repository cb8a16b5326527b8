// The library's one device, and its contexts. As in verbs, it is that of the process's host.

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/urma/eids.h"
#include "verbs_shim/urma/failures.h"
#include "verbs_shim/urma/heap_copy.h"
#include "verbs_shim/urma/objects.h"
#include "verbs_shim/urma/provider.h"

namespace fauxnic::urma {
namespace {

using Description = channel::urma::DescribeDevice::Reply;
using shim::NoObject;

constinit std::atomic<bool> initialised = false;

// UMDK's table of a provider's functions is private, but programs look into it to see what it has.
constexpr std::array<void*, 100> kNoProviderFunctions{};

urma_device_t* TheDevice() {
  static constinit urma_device_t device = {
      .name = "faux0", .path = "", .type = URMA_TRANSPORT_UB, .ops = nullptr, .sysfs_dev = nullptr};
  return &device;
}

// Returns an errno value, having told the user.
int Reach(channel::Client& fabric) {
  const auto lacks = [](const char* reason) {
    shim::ExplainMissingDevice(reason);
    return ENODEV;
  };
  if (!initialised) return lacks("it hasn't called urma_init");
  if (!shim::HasFabric()) return lacks("fauxnic's liburma works only under `fauxnic run`");
  shim::TakeTurn();
  if (const int error = shim::ConnectToFabric(fabric)) return error;
  NoteScrutiny(fabric.scrutiny());
  if (fabric.interface() == Interface::kUrma) return 0;
  return lacks("it uses URMA, and this NIC doesn't; try --set nic.profile=ub");
}

int FindDevice() {
  channel::Client fabric;
  return Reach(fabric);
}

urma_eid_t OwnEid() { return EidOf(shim::CurrentHost().value_or(0)); }

urma_speed_t SpeedOf(uint64_t bits_per_second) {
  constexpr std::array<uint64_t, URMA_SP_800G> kAboveSlowestMbps = {
      100,    1000,   2500,    5000,    10'000,  14'000, 25'000,
      40'000, 50'000, 100'000, 200'000, 400'000, 800'000};
  return static_cast<urma_speed_t>(
      std::ranges::upper_bound(kAboveSlowestMbps, bits_per_second / 1'000'000) -
      kAboveSlowestMbps.begin());
}

void DescribeLimits(const Description& device, urma_device_cap_t& cap) {
  cap.max_jfc = device.max_jfcs;
  cap.max_jfs = cap.max_jetty = device.max_send_queues;
  cap.max_jfr = device.max_jfrs;
  cap.max_jfc_depth = device.max_jfc_depth;
  cap.max_jfs_depth = cap.max_jfr_depth = device.max_depth;
  cap.max_jfs_inline_len = device.max_inline;
  cap.max_jfs_sge = cap.max_jfr_sge = device.max_segments;
  cap.max_jfs_rsge = 1;
  cap.max_msg_size = device.max_message;
  cap.max_read_size = cap.max_write_size = static_cast<uint32_t>(device.max_message);
  cap.max_cas_size = cap.max_swap_size = cap.max_fetch_and_add_size = cap.max_fetch_and_sub_size =
      sizeof(uint64_t);
  cap.max_fetch_and_and_size = cap.max_fetch_and_or_size = cap.max_fetch_and_xor_size =
      sizeof(uint64_t);
  cap.ceq_cnt = channel::kCompletionVectors;
  cap.max_eid_cnt = 1;
  cap.page_size_cap = 4096;
}

void DescribeFeatures(urma_device_cap_t& cap) {
  auto& has = cap.feature.bs;
  has.oor = has.non_pin = has.spray_en = has.selective_retrans = has.error_suspend =
      has.outorder_comp = 1;
  cap.atomic_feat.bs = {1, 1, 1, 1, 1, 1, 1, 0};
  cap.trans_mode = URMA_TM_RM | URMA_TM_RC | URMA_TM_UM;
  cap.rm_order_cap.bs.oi = cap.rc_order_cap.bs.ot = cap.rc_order_cap.bs.ol =
      cap.rc_order_cap.bs.no = 1;
  cap.rm_tp_cap.bs.rtp = cap.rc_tp_cap.bs.rtp = cap.um_tp_cap.bs.utp = 1;
  for (urma_sl_info& priority : cap.priority_info) priority.tp_type.bs.rtp = 1;
}

int Open(Context& context) {
  if (const int error = shim::Context::Open(context.dev_fd)) return error;
  context.link = shim::Context::Find(context.dev_fd);
  channel::Created domain{};
  if (const int error = context.link->Call(channel::CreateDomain{}, domain)) return error;
  context.domain = domain.handle;
  context.async_fd = context.link->TakeAsyncEventSocket();
  context.eid = EidOf(context.link->host());
  return 0;
}

void Close(Context& context) {
  shim::Context::Close(context.dev_fd);
  close(context.dev_fd);
  if (context.async_fd >= 0) close(context.async_fd);
  delete &context;
}

}  // namespace

// Only a context can ask, so this opens one for the while.
urma_status_t QueryDevice(urma_device_t* /*device*/, urma_device_attr_t* attr) {
  channel::Client fabric;
  if (const int error = Reach(fabric)) return error;
  channel::OpenContext::Reply opened{};
  Description device{};
  int error = fabric.Call(channel::OpenContext{}, opened);
  if (error == 0) error = fabric.Call(channel::urma::DescribeDevice{}, device);
  if (error != 0) shim::BecauseOfCopy(fabric.complaint());
  fabric.Finish();
  if (error != 0) return error;

  std::memset(attr, 0, sizeof(*attr));
  std::memcpy(&attr->guid.raw[sizeof(device.guid)], &device.guid, sizeof(device.guid));
  DescribeLimits(device, attr->dev_cap);
  DescribeFeatures(attr->dev_cap);
  attr->port_cnt = 1;
  attr->port_attr[0] = {.max_mtu = static_cast<urma_mtu_t>(device.mtu),
                        .state = device.link_up != 0 ? URMA_PORT_ACTIVE : URMA_PORT_DOWN,
                        .active_width = URMA_LINK_X1,
                        .active_speed = SpeedOf(device.bits_per_second),
                        .active_mtu = static_cast<urma_mtu_t>(device.mtu)};
  return URMA_SUCCESS;
}

urma_context_t* CreateContext(urma_device_t* device, uint32_t eid_index) {
  constexpr const char* kCall = "urma_create_context";
  shim::NameCall(kCall);
  if (device != TheDevice() || eid_index != 0) {
    shim::Because("there is no such device, or no such EID: the device has only that of index 0");
    return NoObject(Fail(kCall, abi::Verb::kOpenDevice, EINVAL));
  }
  if (const int error = FindDevice()) return NoObject(error);
  // The shim knows a context by a descriptor of its own, and any will do.
  const int fd = eventfd(0, EFD_CLOEXEC);
  if (fd < 0) return nullptr;
  auto* const context = new Context();
  context->dev = device;
  context->ops = reinterpret_cast<urma_ops*>(const_cast<void**>(kNoProviderFunctions.data()));
  context->dev_fd = fd;
  context->async_fd = -1;
  context->ref.atomic_cnt = 1;
  const int error = Open(*context);
  if (error == 0) return context;
  Close(*context);
  return NoObject(error);
}

urma_status_t DeleteContext(urma_context_t* context) {
  if (context->ref.atomic_cnt > 1)
    return shim::Result(EAGAIN, "objects that were made from it are still alive");
  shim::Destroy<channel::DestroyDomain>(LinkOf(context), Own(context).domain);
  Close(Own(context));
  return URMA_SUCCESS;
}

// With C linkage, these are the functions of urma_api.h.
extern "C" {

urma_status_t urma_init(urma_init_attr_t* /*conf*/) {
  return initialised.exchange(true) ? URMA_EEXIST : URMA_SUCCESS;
}

urma_status_t urma_uninit() {
  initialised = false;
  return URMA_SUCCESS;
}

// As on UB hardware, an address needs none.
urma_status_t urma_get_uasid(uint32_t* uasid) {
  if (uasid == nullptr) return URMA_EINVAL;
  *uasid = 0;
  return URMA_SUCCESS;
}

urma_device_t** urma_get_device_list(int* count) {
  if (count == nullptr) return NoObject(EINVAL);
  *count = FindDevice() == 0 ? 1 : 0;
  return *count == 0 ? NoObject(ENODEV)
                     : HeapCopy(std::array<urma_device_t*, 2>{TheDevice()})->data();
}

urma_device_t* urma_get_device_by_name(char* name) {
  if (name == nullptr) return NoObject(EINVAL);
  if (FindDevice() != 0) return NoObject(ENODEV);
  if (std::strcmp(name, TheDevice()->name) == 0) return TheDevice();
  shim::Because("the only device is faux0");
  return NoObject(Fail(__func__, abi::Verb::kOpenDevice, ENODEV));
}

urma_device_t* urma_get_device_by_eid(urma_eid_t eid, urma_transport_type_t type) {
  const bool found =
      FindDevice() == 0 && type == URMA_TRANSPORT_UB && std::ranges::equal(eid.raw, OwnEid().raw);
  return found ? TheDevice() : NoObject(ENODEV);
}

urma_eid_info_t* urma_get_eid_list(urma_device_t* device, uint32_t* count) {
  if (device != TheDevice() || count == nullptr) return NoObject(EINVAL);
  *count = 1;
  return HeapCopy(urma_eid_info_t{.eid = OwnEid(), .eid_index = 0});
}

}  // extern "C"
}  // namespace fauxnic::urma
