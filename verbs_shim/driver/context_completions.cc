// Completion channels and completion queues.

#include <utility>

#include "verbs_shim/driver/context.h"
#include "verbs_shim/driver/objects.h"

namespace fauxnic::driver {

Context::Result<channel::CreateChannel> Context::Execute(const channel::CreateChannel& /*command*/,
                                                         Attachments& fds) {
  // Each costs the fabric a descriptor, which no one program may use up.
  constexpr size_t kMaxChannels = 1024;
  channels_.RemoveIf([](const EventSocket& socket) { return socket.abandoned(); });
  if (channels_.size() >= kMaxChannels) {
    return absl::ResourceExhaustedError("a context may have 1,024 completion channels");
  }
  FAUXNIC_ASSIGN_OR_RETURN(
      auto socket,
      EventSocket::Create(reactor_, EventSocket::Kind::kCompletion, fds.to_send.emplace_back()));
  return channel::Created{channels_.Add(std::move(socket))};
}

absl::StatusOr<Arena::Block> Context::AllocateCompletionRing(uint32_t depth) {
  if (depth == 0 || depth > device_.limits.max_cqe) {
    return absl::InvalidArgumentError("cqe must be from 1 to max_cqe");
  }
  return arena_.Allocate(NativeCompletionRing::SizeFor(depth));
}

Context::Result<channel::CreateCq> Context::Execute(const channel::CreateCq& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto socket, channels_.FindOptional(command.channel));
  FAUXNIC_ASSIGN_OR_RETURN(const auto parent, domains_.FindOptional(command.parent_domain));
  if (parent && !parent->protecting) return absl::InvalidArgumentError("that is no parent domain");
  FAUXNIC_ASSIGN_OR_RETURN(Arena::Block memory, AllocateCompletionRing(command.depth));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.cqs.Take());
  std::byte* const ring = memory.get();
  const std::shared_ptr<Cq> cq(new Cq{.share = std::move(share),
                                      .parent_domain = parent,
                                      .completion_events = {socket, command.element},
                                      .async_events = {async_events_, command.element},
                                      .memory = std::move(memory),
                                      .ring = {ring, command.depth, completion_written_},
                                      .nic = device_.nic});
  return channel::CreateCq::Reply{.handle = cqs_.Add(cq), .ring = Arena::OffsetOf(cq->memory)};
}

Context::Result<channel::ResizeCq> Context::Execute(const channel::ResizeCq& command) {
  if (!device_.nic.profile().features.resize_cq) {
    return absl::UnimplementedError("this NIC can't resize a CQ; see nic.features.resize_cq");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const auto cq, cqs_.Find(command.handle));
  FAUXNIC_ASSIGN_OR_RETURN(Arena::Block memory, AllocateCompletionRing(command.depth));
  if (!cq->ring.MoveTo(memory.get(), command.depth)) {
    return absl::InvalidArgumentError("the queue holds more completions than that");
  }
  cq->memory = std::move(memory);
  return channel::ResizeCq::Reply{Arena::OffsetOf(cq->memory)};
}

Context::Result<channel::DestroyCq> Context::Execute(const channel::DestroyCq& command,
                                                     Attachments& fds) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto cq, cqs_.Remove(command.handle));
  return channel::DestroyCq::Reply{
      .async_events = cq->async_events.Finish(fds.received[0].get()),
      .completion_events = cq->completion_events.Finish(fds.received[1].get())};
}

}  // namespace fauxnic::driver
