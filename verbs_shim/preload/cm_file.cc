#include "verbs_shim/preload/cm_file.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <optional>

#include <rdma/rdma_user_cm.h>

#include "verbs_shim/channel/client.h"
#include "verbs_shim/channel/no_cancellation.h"
#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/refusals.h"
#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {
namespace {

using channel::CmCommand;

template <typename Body>
Body BodyOf(const CmCommand& command) {
  Body body;
  std::memcpy(&body, command.body.data(), sizeof(body));
  return body;
}

// Where a command wants its response, and the least room that any version of the ABI gives it.
struct ResponsePlace {
  uint64_t address = 0;
  size_t least = 0;
};

ResponsePlace PlaceFor(const CmCommand& command) {
  const auto first_word = BodyOf<uint64_t>(command);
  switch (command.operation) {
    case RDMA_USER_CM_CMD_CREATE_ID:
      return {BodyOf<rdma_ucm_create_id>(command).response, sizeof(rdma_ucm_create_id_resp)};
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST: return {first_word, sizeof(rdma_ucm_create_id_resp)};
    case RDMA_USER_CM_CMD_LEAVE_MCAST:
    case RDMA_USER_CM_CMD_DESTROY_ID: return {first_word, sizeof(rdma_ucm_destroy_id_resp)};
    case RDMA_USER_CM_CMD_MIGRATE_ID: return {first_word, sizeof(rdma_ucm_migrate_resp)};
    case RDMA_USER_CM_CMD_INIT_QP_ATTR: return {first_word, sizeof(ib_uverbs_qp_attr)};
    case RDMA_USER_CM_CMD_GET_EVENT: return {first_word, offsetof(rdma_ucm_event_resp, reserved)};
    case RDMA_USER_CM_CMD_QUERY_ROUTE:
      return {first_word, offsetof(rdma_ucm_query_route_resp, ibdev_index)};
    default: return {};
  }
}

// Those that the library makes by itself, or that can't be refused, have none.
std::optional<abi::Verb> VerbOf(const CmCommand& command) {
  using enum abi::Verb;
  switch (command.operation) {
    case RDMA_USER_CM_CMD_CREATE_ID:
      // It tries whether the kernel has AF_IB.
      if (BodyOf<rdma_ucm_create_id>(command).ps == RDMA_PS_IB) return std::nullopt;
      return kCreateId;
    case RDMA_USER_CM_CMD_BIND_IP: return kBindAddr;
    case RDMA_USER_CM_CMD_LISTEN: return kListen;
    case RDMA_USER_CM_CMD_RESOLVE_IP: return kResolveAddr;
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE: return kResolveRoute;
    case RDMA_USER_CM_CMD_CONNECT: return kConnect;
    case RDMA_USER_CM_CMD_ACCEPT:
      // Without parameters, it is confirming a reply.
      if (BodyOf<rdma_ucm_accept>(command).conn_param.valid == 0) return std::nullopt;
      return kAccept;
    case RDMA_USER_CM_CMD_REJECT: return kReject;
    case RDMA_USER_CM_CMD_DISCONNECT: return kDisconnect;
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST: return kJoinMulticast;
    case RDMA_USER_CM_CMD_LEAVE_MCAST: return kLeaveMulticast;
    case RDMA_USER_CM_CMD_MIGRATE_ID: return kMigrateId;
    case RDMA_USER_CM_CMD_SET_OPTION: return kSetOption;
    default: return std::nullopt;
  }
}

// Each command has a connection of its own, so threads and forked children share nothing.
int Relay(int fd, const CmCommand& command, CmCommand::Reply& reply) {
  const channel::NoCancellation uninterrupted;
  std::array descriptors = {fd, fd};
  const bool migrating = command.operation == RDMA_USER_CM_CMD_MIGRATE_ID;
  if (migrating) descriptors[1] = static_cast<int>(BodyOf<rdma_ucm_migrate_id>(command).fd);
  TakeTurn(&channel::HostCosts::command_ps);
  channel::Client client;
  if (const int error = ConnectToFabric(client)) return error;
  const std::optional<abi::Verb> verb = VerbOf(command);
  channel::Consult::Reply fault{};
  if (verb && (client.watched_verbs() & Only(*verb)) != 0) {
    client.Call(channel::Consult{static_cast<uint32_t>(*verb), 0}, fault);
  }
  int error = fault.error;
  if (error == 0)
    error = client.Call(command, reply, {.send = std::span(descriptors).first(migrating ? 2 : 1)});
  if (error == 0) error = reply.error;
  if (error == 0 || !verb) return error;
  if (const uint64_t ordinal = CountRefusal(client.scrutiny(), *verb, error)) {
    Explain(CurrentHost().value_or(0), *verb, error, fault.error != 0 ? kInjected : nullptr,
            ordinal);
  }
  return error;
}

void CloseAt(void* fd) { close(*static_cast<int*>(fd)); }

void ClosePipe(void* ends) {
  for (int& end : *static_cast<std::array<int, 2>*>(ends)) CloseAt(&end);
}

// Unlike poll, tee waits as the kernel's file does: a handler with SA_RESTART doesn't end it.
int AwaitReadable(int fd) {
  std::array<int, 2> scratch{};
  if (pipe2(scratch.data(), O_CLOEXEC) != 0) return errno;
  volatile int error = 0;  // The cleanup macros use setjmp.
  pthread_cleanup_push(ClosePipe, &scratch);
  if (tee(fd, scratch[1], 1, 0) < 0) error = errno;
  pthread_cleanup_pop(1);
  return error;
}

int AwaitEvent(int fd, const CmCommand& command, CmCommand::Reply& reply) {
  while (true) {
    pollfd waiting = {.fd = fd, .events = POLLIN, .revents = 0};
    if (poll(&waiting, 1, 0) != 0) {
      const int error = Relay(fd, command, reply);
      if (error != EAGAIN) return error;
    }
    if ((fcntl(fd, F_GETFL) & O_NONBLOCK) != 0) {
      sched_yield();  // The fabric needs a processor too.
      return EAGAIN;
    }
    if (const int error = AwaitReadable(fd)) return error;
  }
}

// As a system call would, it holds on to the file, which another thread may close meanwhile.
int GetEvent(int fd, const CmCommand& command, CmCommand::Reply& reply) {
  int held = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (held < 0) return errno;
  volatile int error = 0;
  pthread_cleanup_push(CloseAt, &held);
  error = AwaitEvent(held, command, reply);
  pthread_cleanup_pop(1);
  return error;
}

}  // namespace

int OpenCmFile(int flags) {
  TakeTurn(&channel::HostCosts::command_ps);
  channel::Client client;
  channel::Descriptors received;
  channel::Nothing nothing;
  int error = ConnectToFabric(client);
  if (error == 0) error = client.Call(channel::OpenCm{}, nothing, {.receive = &received});
  if (error == 0 && !received[0]) error = EMFILE;
  if (error != 0) {
    errno = error;
    return -1;
  }
  if ((flags & O_CLOEXEC) == 0) fcntl(received[0].get(), F_SETFD, 0);
  if ((flags & O_NONBLOCK) != 0) fcntl(received[0].get(), F_SETFL, O_NONBLOCK);
  return received[0].Release();
}

bool IsCmFile(const struct stat& status) {
  return status.st_mode == (S_IFIFO | channel::kCmChannelPermissions);
}

bool IsCmFile(int fd) {
  const int error = errno;
  struct stat status{};
  const bool ours = FAUXNIC_NEXT(fstat)(fd, &status) == 0 && IsCmFile(status);
  errno = error;
  return ours;
}

int CmWrite(int fd, std::span<const std::byte> bytes) {
  rdma_ucm_cmd_hdr header{};
  if (bytes.size() < sizeof(header)) return EINVAL;
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.in > bytes.size() - sizeof(header)) return EINVAL;
  CmCommand command = {.operation = header.cmd, .body = {}, .option = {}};
  std::memcpy(command.body.data(), bytes.data() + sizeof(header),
              std::min<size_t>(header.in, command.body.size()));

  const ResponsePlace place = PlaceFor(command);
  if (header.out < place.least) return ENOSPC;
  if (place.least > 0 && place.address == 0) return EFAULT;
  if (header.cmd == RDMA_USER_CM_CMD_SET_OPTION) {
    const auto option = BodyOf<rdma_ucm_set_option>(command);
    if (option.optval == 0) return option.optlen == 0 ? EINVAL : EFAULT;
    std::memcpy(command.option.data(), reinterpret_cast<const void*>(option.optval),
                std::min<size_t>(option.optlen, command.option.size()));
  }

  CmCommand::Reply reply{};
  const int error = header.cmd == RDMA_USER_CM_CMD_GET_EVENT ? GetEvent(fd, command, reply)
                                                             : Relay(fd, command, reply);
  if (error == 0 && place.address != 0) {
    std::memcpy(reinterpret_cast<void*>(place.address), reply.response.data(),
                std::min<size_t>({header.out, reply.response_size, reply.response.size()}));
  }
  return error;
}

}  // namespace fauxnic::shim
