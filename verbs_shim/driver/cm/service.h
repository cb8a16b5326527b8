#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/channel/socket.h"
#include "verbs_shim/driver/cm/address.h"
#include "verbs_shim/driver/device.h"
#include "verbs_shim/driver/reactor.h"

namespace fauxnic::driver {

class CmHost;
class CmId;
class EventChannel;

// Stands for /dev/infiniband/rdma_cm on every host: it opens channels, and runs their commands.
class CmService {
 public:
  CmService(Reactor& reactor, std::span<const std::unique_ptr<Device>> devices);
  ~CmService();
  CmService(const CmService&) = delete;
  CmService& operator=(const CmService&) = delete;

  // Returns the program's descriptor.
  absl::StatusOr<UniqueFd> Open(HostId host);
  channel::CmCommand::Reply Execute(const channel::CmCommand& command,
                                    const channel::Descriptors& descriptors);

  bool HasChannel(uint64_t inode) const;

 private:
  class Call;
  using PipeId = std::pair<dev_t, ino_t>;

  CmHost& Start(HostId host);
  EventChannel* ChannelOf(int descriptor) const;

  // These give 0 or an errno value.
  int Dispatch(Call& call);
  int CreateId(Call& call);
  int ResolveAddress(Call& call);
  int Join(Call& call);
  static int Leave(Call& call);
  int GetEvent(Call& call);
  int Migrate(Call& call);
  static int DispatchToId(Call& call);

  std::optional<Target> TargetOf(const SocketAddress& destination, HostId asker);
  uint32_t NewHandle(const EventChannel& events);
  uint32_t Register(EventChannel& events, std::unique_ptr<CmId> id);

  Reactor& reactor_;
  std::span<const std::unique_ptr<Device>> devices_;
  UniqueFd sink_;
  std::vector<std::unique_ptr<CmHost>> hosts_;  // Null until rdma_cm involves the host.
  std::map<PipeId, std::unique_ptr<EventChannel>> channels_;
  uint32_t next_handle_ = 0;
};

}  // namespace fauxnic::driver
