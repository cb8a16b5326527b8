#include "verbs_shim/preload/device_file.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "verbs_shim/channel/netdev.h"
#include "verbs_shim/preload/context.h"
#include "verbs_shim/preload/efa/provider.h"
#include "verbs_shim/preload/efa/uverbs.h"
#include "verbs_shim/preload/provider.h"

namespace fauxnic::shim {
namespace {

class Attributes {
 public:
  explicit Attributes(ib_uverbs_ioctl_hdr& command) : all_(command.attrs, command.num_attrs) {}

  // A missing attribute reads as empty, and ignores what is written to it.
  ib_uverbs_attr& operator[](uint16_t id) {
    const auto found =
        std::ranges::find_if(all_, [id](const auto& one) { return one.attr_id == id; });
    return found != all_.end() ? *found : missing_;
  }

  template <typename T>
  void Output(uint16_t id, const T& value, size_t offset = 0) {
    ib_uverbs_attr& attribute = (*this)[id];
    if (offset >= attribute.len) return;
    std::memcpy(reinterpret_cast<std::byte*>(attribute.data) + offset, &value,
                std::min(sizeof(value), attribute.len - offset));
    attribute.flags |= UVERBS_ATTR_F_VALID_OUTPUT;
  }

 private:
  std::span<ib_uverbs_attr> all_;
  ib_uverbs_attr missing_{};
};

int GetContext(int device_fd, uint32_t driver, Attributes& attributes) {
  if (const int error = Context::Open(device_fd)) return error;
  if (driver == RDMA_DRIVER_EFA) {
    efa_ibv_alloc_ucontext_resp response{};
    if (const int error = efa::Adopt(*Context::Find(device_fd), device_fd, response)) {
      Context::Close(device_fd);
      return error;
    }
    attributes.Output(UVERBS_ATTR_UHW_OUT, response);
  }
  ExpectStockProvider(device_fd);
  attributes.Output(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, channel::kCompletionVectors);
  // Without this the library silently strips IBV_ACCESS_RELAXED_ORDERING.
  attributes.Output(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT,
                    uint64_t{IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS});
  return 0;
}

uint32_t GidCount(const Context& context) {
  return efa::Serves(context) ? 1 : context.port().gid_count;
}

ib_uverbs_gid_entry GidEntry(const Context& context, uint32_t index) {
  ib_uverbs_gid_entry entry = {.gid = {},
                               .gid_index = index,
                               .port_num = channel::kPortNumber,
                               .gid_type = IB_UVERBS_GID_TYPE_ROCE_V2,
                               .netdev_ifindex = channel::netdev::kIndex};
  if (efa::Serves(context)) {
    entry.gid_type = IB_UVERBS_GID_TYPE_IB;
    entry.netdev_ifindex = 0;
  }
  std::memcpy(entry.gid, context.port().gids[index].data(), sizeof(entry.gid));
  return entry;
}

// sysfs has the same, but shows the process's host, which need not be this context's.
int QueryGidEntry(const Context& context, Attributes& attributes) {
  const uint64_t index = attributes[UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX].data;
  if (attributes[UVERBS_ATTR_QUERY_GID_ENTRY_PORT].data != channel::kPortNumber ||
      attributes[UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS].data != 0 || index >= channel::kGidTableSize) {
    return EINVAL;
  }
  if (index >= GidCount(context)) return ENODATA;
  attributes.Output(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY,
                    GidEntry(context, static_cast<uint32_t>(index)));
  return 0;
}

int QueryGidTable(const Context& context, Attributes& attributes) {
  const uint64_t stride = attributes[UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE].data;
  const uint64_t count = GidCount(context);
  if (attributes[UVERBS_ATTR_QUERY_GID_TABLE_FLAGS].data != 0 ||
      stride < sizeof(ib_uverbs_gid_entry) ||
      attributes[UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES].len / stride < count) {
    return EINVAL;
  }
  for (uint32_t index = 0; index < count; ++index) {
    attributes.Output(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, GidEntry(context, index),
                      index * stride);
  }
  attributes.Output(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, count);
  return 0;
}

bool IsPacketSocket(int fd) {
  int type = 0;
  socklen_t size = sizeof(type);
  return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_SEQPACKET;
}

}  // namespace

int DeviceIoctl(int device_fd, ib_uverbs_ioctl_hdr& command) {
  const auto is = [&](uint16_t object, uint16_t method) {
    return command.object_id == object && command.method_id == method;
  };
  Attributes attributes(command);
  if (is(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT)) {
    return GetContext(device_fd, command.driver_id, attributes);
  }

  Context* const context = Context::Find(device_fd);
  if (is(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC)) {
    if (context == nullptr) return ENODEV;
    attributes[UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE].data = context->TakeAsyncEventSocket();
    return 0;
  }
  if (context != nullptr && is(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY)) {
    return QueryGidEntry(*context, attributes);
  }
  if (context != nullptr && is(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE)) {
    return QueryGidTable(*context, attributes);
  }
  return EPROTONOSUPPORT;  // The library then falls back to write().
}

int DeviceWrite(int device_fd, std::span<const std::byte> command) {
  struct {
    ib_uverbs_cmd_hdr header;
    ib_uverbs_create_comp_channel body;
  } request{};
  std::memcpy(&request, command.data(), std::min(command.size(), sizeof(request)));
  Context* const context = Context::Find(device_fd);
  if (request.header.command != IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL) {
    return context != nullptr && efa::Serves(*context) ? efa::Execute(*context, command)
                                                       : EOPNOTSUPP;
  }
  if (context == nullptr || command.size() < sizeof(request)) return EINVAL;

  int fd = -1;
  if (const int error = context->CreateChannel(fd)) return error;
  reinterpret_cast<ib_uverbs_create_comp_channel_resp*>(request.body.response)->fd = fd;
  return 0;
}

ssize_t OnEndOfFile(int fd, std::span<std::byte> buffer) {
  const bool async = buffer.size() == sizeof(ib_uverbs_async_event_desc);
  if (!async && buffer.size() != sizeof(ib_uverbs_comp_event_desc)) return 0;
  const int error_before = errno;
  Context* const context = IsPacketSocket(fd) ? Context::OwningEventSocket(fd) : nullptr;
  errno = error_before;
  if (context == nullptr) return 0;

  context->NoteFabricGone();
  if (!async || !context->TakeFatalEvent()) {
    errno = EIO;
    return -1;
  }
  const ib_uverbs_async_event_desc event = {
      .element = 0, .event_type = IBV_EVENT_DEVICE_FATAL, .reserved = 0};
  std::memcpy(buffer.data(), &event, sizeof(event));
  return sizeof(event);
}

}  // namespace fauxnic::shim
