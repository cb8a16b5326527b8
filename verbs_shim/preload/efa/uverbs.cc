#include "verbs_shim/preload/efa/uverbs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include <rdma/ib_user_verbs.h>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/efa/objects.h"
#include "verbs_shim/preload/provider.h"
#include "verbs_shim/preload/virtual_files.h"

namespace fauxnic::shim::efa {
namespace {

namespace command = channel::efa;

// A command of write(2): a header, the common part and the driver's. Its response has the last two.
// Releases differ in the size of the driver's parts.
class Message {
 public:
  Message(std::span<const std::byte> bytes, size_t header_size, size_t response_size)
      : body_(bytes.subspan(std::min(header_size, bytes.size()))), response_size_(response_size) {}

  template <typename T>
  T Read(size_t offset = 0) const {
    T value{};
    if (offset < body_.size()) {
      std::memcpy(&value, &body_[offset], std::min(sizeof(value), body_.size() - offset));
    }
    return value;
  }

  int Respond(uint64_t address, const auto&... parts) const {
    std::span room(reinterpret_cast<std::byte*>(address), response_size_);
    std::ranges::fill(room, std::byte{});
    const auto append = [&](const auto& part) {
      const size_t size = std::min(sizeof(part), room.size());
      std::memcpy(room.data(), &part, size);
      room = room.subspan(size);
    };
    (append(parts), ...);
    return 0;
  }

 private:
  std::span<const std::byte> body_;
  size_t response_size_;
};

// A forked child may make these too.
template <typename Command>
int Query(Context& context, const Command& query, typename Command::Reply& reply) {
  std::shared_ptr<Context> usable;
  if (const int error = context.OrStandIn(usable)) return error;
  return usable->Call(query, reply);
}

// libefa prints the firmware's version from its first four bytes.
uint64_t FirmwareOf(const ibv_device_attr& device) {
  std::array<uint8_t, sizeof(uint64_t)> parts{};
  size_t index = 0;
  for (const char letter : std::string_view(std::begin(device.fw_ver))) {
    if (letter != '.')
      parts[index % parts.size()] = parts[index % parts.size()] * 10 + letter - '0';
    if (letter == '.') ++index;
  }
  return std::bit_cast<uint64_t>(parts);
}

ib_uverbs_query_device_resp ResponseFor(const ibv_device_attr& device) {
  ib_uverbs_query_device_resp response{};
  response.fw_ver = FirmwareOf(device);
  response.node_guid = device.node_guid;
  response.sys_image_guid = device.sys_image_guid;
  response.max_mr_size = device.max_mr_size;
  response.page_size_cap = device.page_size_cap;
  response.vendor_id = device.vendor_id;
  response.vendor_part_id = device.vendor_part_id;
  response.max_qp = device.max_qp;
  response.max_qp_wr = device.max_qp_wr;
  response.max_sge = abi::efa::kMaxSendSegments;
  response.max_sge_rd = 1;
  response.max_cq = device.max_cq;
  response.max_cqe = device.max_cqe;
  response.max_mr = device.max_mr;
  response.max_pd = device.max_pd;
  response.max_ah = device.max_ah;
  response.max_pkeys = device.max_pkeys;
  response.phys_port_cnt = device.phys_port_cnt;
  return response;
}

int QueryDevice(Context& context, const Message& message, uint64_t response, bool extended) {
  constexpr uint32_t kCanWrite = 1 << 5;  // Newer than our headers.
  ibv_device_attr_ex device{};
  if (const int error = Query(context, channel::QueryDevice{}, device)) return error;
  ib_uverbs_ex_query_device_resp common{};
  common.base = ResponseFor(device.orig_attr);
  common.response_length = sizeof(common);
  if (!extended) return message.Respond(response, common.base);

  efa_ibv_ex_query_device_resp own{};
  own.max_sq_wr = common.base.max_qp_wr;
  own.max_rq_wr = command::kMaxDepth;
  own.max_sq_sge = abi::efa::kMaxSendSegments;
  own.max_rq_sge = command::kMaxReceiveSegments;
  own.max_rdma_size = command::kMaxRdmaSize;
  own.device_caps = EFA_QUERY_DEVICE_CAPS_RDMA_READ | EFA_QUERY_DEVICE_CAPS_RNR_RETRY |
                    EFA_QUERY_DEVICE_CAPS_CQ_NOTIFICATIONS | EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID |
                    kCanWrite;
  return message.Respond(response, common, own);
}

int QueryPort(Context& context, const Message& message) {
  const auto request = message.Read<ib_uverbs_query_port>();
  ibv_port_attr port{};
  if (const int error = Query(context, channel::QueryPort{request.port_num}, port)) return error;
  ib_uverbs_query_port_resp response{};
  response.state = port.state;
  response.phys_state = port.phys_state;
  response.max_mtu = port.max_mtu;
  response.active_mtu = port.active_mtu;
  response.active_width = port.active_width;
  response.active_speed = port.active_speed;
  response.max_msg_sz = command::kMaxSendSize;
  response.gid_tbl_len = response.pkey_tbl_len = response.max_vl_num = response.lmc = 1;
  response.link_layer = port.link_layer;
  return message.Respond(request.response, response);
}

int AllocPd(Context& context, const Message& message) {
  channel::Created created{};
  if (const int error = context.Call(channel::CreateDomain{}, created)) return error;
  efa_ibv_alloc_pd_resp own{};
  own.pdn = static_cast<uint16_t>(created.handle);
  return message.Respond(message.Read<ib_uverbs_alloc_pd>().response, created.handle, own);
}

int RegMr(Context& context, const Message& message) {
  constexpr uint32_t kKnown = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
                              IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_OPTIONAL_RANGE;
  const auto request = message.Read<ib_uverbs_reg_mr>();
  if ((request.access_flags & ~kKnown) != 0) {
    return Result(EOPNOTSUPP, "EFA's only rights are local write, remote read and remote write");
  }
  channel::CreateRegion region = {.domain = request.pd_handle,
                                  .access = request.access_flags,
                                  .address = request.start,
                                  .length = request.length,
                                  .iova = request.hca_va,
                                  .unpinnable = 0};
  channel::CreateRegion::Reply created{};
  if (const int error = RegisterRegion(context, region, created)) return error;
  Objects& objects = *Objects::Of(context);
  const std::lock_guard lock(objects.mutex);
  objects.region_keys[created.handle] = created.key;
  return message.Respond(request.response, created.handle, created.key, created.key);
}

int DeregMr(Context& context, const Message& message) {
  const channel::Handle handle = message.Read<ib_uverbs_dereg_mr>().mr_handle;
  if (const int error = Destroy<channel::DestroyRegion>(context, handle)) return error;
  if (context.inherited()) return 0;
  Objects& objects = *Objects::Of(context);
  std::unique_lock lock(objects.mutex);
  const auto key = objects.region_keys.extract(handle);
  lock.unlock();
  if (key && context.checker() != nullptr) context.checker()->OnDeregistered(key.mapped());
  return 0;
}

int CreateAh(Context& context, const Message& message) {
  const auto request = message.Read<ib_uverbs_create_ah>();
  const ib_uverbs_ah_attr& address = request.attr;
  if (address.port_num != channel::kPortNumber || address.is_global == 0 ||
      address.grh.sgid_index != 0) {
    return Result(EINVAL, "an EFA address needs port 1, is_global and sgid_index 0");
  }
  command::CreateAddress::Reply created{};
  if (const int error = context.Call(
          command::CreateAddress{request.pd_handle, std::to_array(address.grh.dgid)}, created)) {
    return error;
  }
  efa_ibv_create_ah_resp own{};
  own.efa_address_handle = static_cast<uint16_t>(created.number);
  return message.Respond(request.response, created.handle, own);
}

int CreateCq(Context& context, const Message& message) {
  const auto request = message.Read<ib_uverbs_create_cq>();
  const auto wishes = message.Read<efa_ibv_create_cq>(sizeof(request));
  if (request.comp_vector >= channel::kCompletionVectors) {
    return Result(EINVAL, "comp_vector is out of range");
  }
  const bool has_channel = request.comp_channel >= 0;
  if (has_channel && Context::OwningEventSocket(request.comp_channel) != &context) {
    return Result(EINVAL, "the channel is another context's");
  }
  const command::CreateCq create = {
      .depth = request.cqe,
      .entry_size = wishes.cq_entry_size,
      .channel = has_channel ? context.ChannelHandle(request.comp_channel) : channel::kNoHandle,
      .shows_sources = (wishes.flags & EFA_CREATE_CQ_WITH_SGID) != 0 ? 1U : 0U,
      .element = request.user_handle};
  command::CreateCq::Reply created{};
  if (const int error = context.Call(create, created)) return error;
  std::byte* const memory = context.RingAt(created.memory);
  if (memory == nullptr) {
    Abandon<command::DestroyCq>(context, created.handle, ENOMEM);
    return ENOMEM;
  }
  Objects& objects = *Objects::Of(context);
  objects.Add(created.handle,
              std::unique_ptr<Cq>(new Cq{.context = context,
                                         .objects = objects,
                                         .verbs = reinterpret_cast<ibv_cq*>(request.user_handle),
                                         .channel_fd = request.comp_channel,
                                         .page = *reinterpret_cast<command::CqPage*>(memory),
                                         .depth = create.depth,
                                         .entry_size = create.entry_size}));

  efa_ibv_create_cq_resp own{};
  own.comp_mask = EFA_CREATE_CQ_RESP_DB_OFF;
  own.db_mmap_key = created.memory;
  own.db_off = offsetof(command::CqPage, doorbell);
  own.q_mmap_key = created.memory + command::kPageSize;
  own.q_mmap_size = command::CqMemorySize(create.depth, create.entry_size) - command::kPageSize;
  own.cq_idx = static_cast<uint16_t>(created.handle);
  return message.Respond(request.response, created.handle, create.depth, own);
}

// The shim waits for the acknowledgements, which lets it say so. The library then finds them even.
int DestroyCq(Context& context, const Message& message) {
  const auto request = message.Read<ib_uverbs_destroy_cq>();
  Objects& objects = *Objects::Of(context);
  const Cq* const cq = objects.FindCq(request.cq_handle);
  if (cq == nullptr) return EINVAL;
  ibv_cq& verbs = *cq->verbs;
  const std::array fds = {verbs.context->async_fd, cq->channel_fd};
  if (const int error = DestroyWithEvents<command::DestroyCq>(
          context, request.cq_handle, std::span(fds).first(cq->channel_fd >= 0 ? 2 : 1),
          {abi::Verb::kDestroyCq, verbs.mutex, verbs.cond, verbs.async_events_completed,
           &verbs.comp_events_completed})) {
    return error;
  }
  const std::lock_guard lock(objects.mutex);
  objects.cqs.erase(request.cq_handle);
  return message.Respond(request.response, verbs.comp_events_completed,
                         verbs.async_events_completed);
}

int CreateQp(Context& context, const Message& message) {
  const auto request = message.Read<ib_uverbs_create_qp>();
  const auto wishes = message.Read<efa_ibv_create_qp>(sizeof(request));
  if (wishes.sq_ring_size != request.max_send_wr * sizeof(abi::efa::SendEntry)) {
    return Result(EOPNOTSUPP, "there are no 128-byte send entries, which inline writes need");
  }
  const command::CreateQp create = {
      .type = request.qp_type,
      .domain = request.pd_handle,
      .send_cq = request.send_cq_handle,
      .receive_cq = request.recv_cq_handle,
      .capacities = {request.max_send_wr, request.max_recv_wr, request.max_send_sge,
                     request.max_recv_sge, request.max_inline_data},
      .receive_depth = wishes.rq_ring_size / uint32_t{sizeof(abi::efa::ReceiveEntry)},
      .element = request.user_handle};
  command::CreateQp::Reply created{};
  if (const int error = context.Call(create, created)) return error;
  std::byte* const start = context.RingAt(created.memory);
  if (start == nullptr) {
    Abandon<command::DestroyQp>(context, created.handle, ENOMEM);
    return ENOMEM;
  }
  const command::QpMemory memory(start, request.max_send_wr, create.receive_depth);
  std::unique_ptr<Qp> qp(new Qp{.context = context,
                                .verbs = reinterpret_cast<ibv_qp*>(request.user_handle),
                                .number = created.number,
                                .signals_all = request.sq_sig_all != 0,
                                .memory = memory});
  if (context.checker() != nullptr) {
    qp->sends.positions.resize(memory.send_depth());
    qp->receives.positions.resize(memory.receive_depth());
  }
  Objects::Of(context)->Add(created.handle, std::move(qp));

  efa_ibv_create_qp_resp own{};
  own.sq_db_mmap_key = own.rq_db_mmap_key = created.memory;
  own.sq_db_offset = offsetof(command::QpPage, send_doorbell);
  own.rq_db_offset = offsetof(command::QpPage, receive_doorbell);
  own.llq_desc_mmap_key = created.memory + command::QpMemory::kSendRing;
  own.rq_mmap_key = created.memory + memory.receive_ring();
  own.rq_mmap_size = memory.receive_ring_size();
  constexpr uint32_t kReserved = 0;
  return message.Respond(request.response, created.handle, created.number, create.capacities,
                         kReserved, own);
}

// Only those fields that EFA's moves can set. Others are refused by their bits in the mask.
int ModifyQp(Context& context, const Message& message) {
  const auto request = message.Read<ib_uverbs_modify_qp>();
  command::ModifyQp modify{};
  modify.handle = request.qp_handle;
  modify.mask = request.attr_mask;
  ibv_qp_attr& attributes = modify.attributes;
  const std::array<uint32_t, 2> states = {request.qp_state, request.cur_qp_state};
  std::memcpy(&attributes.qp_state, states.data(), sizeof(attributes.qp_state));
  std::memcpy(&attributes.cur_qp_state, &states[1], sizeof(attributes.cur_qp_state));
  attributes.qkey = request.qkey;
  attributes.sq_psn = request.sq_psn;
  attributes.pkey_index = request.pkey_index;
  attributes.port_num = request.port_num;
  attributes.rnr_retry = request.rnr_retry;
  attributes.en_sqd_async_notify = request.en_sqd_async_notify;

  channel::Nothing nothing;
  const bool resets = (modify.mask & IBV_QP_STATE) != 0 && request.qp_state == IBV_QPS_RESET;
  if (!resets || context.error() != 0) return context.Call(modify, nothing);
  Qp* const qp = Objects::Of(context)->FindQp(request.qp_handle);
  if (qp == nullptr) return EINVAL;
  const std::scoped_lock lock(qp->sends.mutex, qp->receives.mutex);
  if (const int error = context.Call(modify, nothing)) return error;
  qp->Forget();
  // libefa starts again at the first slots.
  command::QpPage& page = qp->memory.page();
  page.send_doorbell = page.receive_doorbell = qp->send_entries = qp->receive_entries = 0;
  return 0;
}

int QueryQp(Context& context, const Message& message) {
  const auto request = message.Read<ib_uverbs_query_qp>();
  ibv_qp_attr attributes{};
  if (const int error = context.Call(command::QueryQp{{request.qp_handle}}, attributes)) {
    return error;
  }
  ib_uverbs_query_qp_resp response{};
  response.qp_state = response.cur_qp_state = attributes.qp_state;
  response.qkey = attributes.qkey;
  response.sq_psn = attributes.sq_psn;
  response.port_num = attributes.port_num;
  response.rnr_retry = attributes.rnr_retry;
  response.max_send_wr = attributes.cap.max_send_wr;
  response.max_recv_wr = attributes.cap.max_recv_wr;
  response.max_send_sge = attributes.cap.max_send_sge;
  response.max_recv_sge = attributes.cap.max_recv_sge;
  response.max_inline_data = attributes.cap.max_inline_data;
  response.sq_sig_all = Objects::Of(context)->FindQp(request.qp_handle)->signals_all ? 1 : 0;
  return message.Respond(request.response, response);
}

int DestroyQp(Context& context, const Message& message) {
  const auto request = message.Read<ib_uverbs_destroy_qp>();
  Objects& objects = *Objects::Of(context);
  Qp* const qp = objects.FindQp(request.qp_handle);
  if (qp == nullptr) return EINVAL;
  ibv_qp& verbs = *qp->verbs;
  if (const int error = DestroyWithEvents<command::DestroyQp>(
          context, request.qp_handle, std::array{verbs.context->async_fd},
          {abi::Verb::kDestroyQp, verbs.mutex, verbs.cond, verbs.events_completed})) {
    return error;
  }
  qp->Forget();
  const std::lock_guard lock(objects.mutex);
  // Another thread's new queue pair may have its number by now.
  if (objects.qps_by_number[qp->number] == qp) objects.qps_by_number.erase(qp->number);
  objects.qps.erase(request.qp_handle);
  return message.Respond(request.response, verbs.events_completed);
}

}  // namespace

// libefa maps its rings from the device file, so the arena takes that descriptor's place.
int Adopt(Context& context, int device_fd, efa_ibv_alloc_ucontext_resp& response) {
  ibv_device_attr_ex device{};
  if (const int error = context.Call(channel::QueryDevice{}, device)) return error;
  if (!BecomeDeviceFile(context.arena_fd(), device_fd)) return errno;
  Objects::Of(context) = new Objects;

  response.cmds_supp_udata_mask =
      EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE | EFA_USER_CMDS_SUPP_UDATA_CREATE_AH;
  response.sub_cqs_per_cq = 1;
  response.inline_buf_size = abi::efa::kMaxInline;
  response.max_llq_size = device.orig_attr.max_qp_wr * sizeof(abi::efa::SendEntry);
  response.min_sq_wr = command::kMinSendDepth;
  return 0;
}

int Execute(Context& context, std::span<const std::byte> bytes) {
  const Message whole(bytes, 0, 0);
  const auto header = whole.Read<ib_uverbs_cmd_hdr>();
  if (header.command == (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE)) {
    const auto extension = whole.Read<ib_uverbs_ex_cmd_hdr>(sizeof(header));
    const size_t words = header.out_words + extension.provider_out_words;
    return QueryDevice(context, {{}, 0, words * sizeof(uint64_t)}, extension.response, true);
  }

  const Message message(bytes, sizeof(header), header.out_words * sizeof(uint32_t));
  switch (header.command) {
    case IB_USER_VERBS_CMD_QUERY_DEVICE:
      return QueryDevice(context, message, message.Read<ib_uverbs_query_device>().response, false);
    case IB_USER_VERBS_CMD_QUERY_PORT: return QueryPort(context, message);
    case IB_USER_VERBS_CMD_ALLOC_PD: return AllocPd(context, message);
    case IB_USER_VERBS_CMD_DEALLOC_PD:
      return Destroy<channel::DestroyDomain>(context, message.Read<channel::Handle>());
    case IB_USER_VERBS_CMD_REG_MR: return RegMr(context, message);
    case IB_USER_VERBS_CMD_DEREG_MR: return DeregMr(context, message);
    case IB_USER_VERBS_CMD_CREATE_AH: return CreateAh(context, message);
    case IB_USER_VERBS_CMD_DESTROY_AH:
      return Destroy<command::DestroyAddress>(context, message.Read<channel::Handle>());
    case IB_USER_VERBS_CMD_CREATE_CQ: return CreateCq(context, message);
    case IB_USER_VERBS_CMD_DESTROY_CQ: return DestroyCq(context, message);
    case IB_USER_VERBS_CMD_CREATE_QP: return CreateQp(context, message);
    case IB_USER_VERBS_CMD_MODIFY_QP: return ModifyQp(context, message);
    case IB_USER_VERBS_CMD_QUERY_QP: return QueryQp(context, message);
    case IB_USER_VERBS_CMD_DESTROY_QP: return DestroyQp(context, message);
    default: return EOPNOTSUPP;
  }
}

}  // namespace fauxnic::shim::efa
