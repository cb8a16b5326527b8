#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "nic_model/jetty/jetty.h"
#include "verbs_shim/channel/urma.h"
#include "verbs_shim/driver/dialect.h"
#include "verbs_shim/driver/objects.h"
#include "verbs_shim/driver/urma/rings.h"

namespace fauxnic::driver::urma {

// As in objects.h, members are in the order of their dependence.

struct OwnedJfc {
  Quota::Share share;
  EventSource completion_events;
  EventSource async_events;
  Arena::Block memory;
  JfcRing ring;
  Nic& nic;
  CompletionQueue model{nic, ring, [this] { completion_events.Raise(); }, async_events.Handler()};
};

struct OwnedJfr {
  std::shared_ptr<OwnedJfc> jfc;
  Rq queue;
  std::unique_ptr<Jfr> model = nullptr;
};

// With a JFR it is a jetty.
struct OwnedJfs {
  Quota::Share share;
  std::shared_ptr<Domain> domain;
  std::shared_ptr<OwnedJfc> jfc;
  std::shared_ptr<OwnedJfr> jfr;
  std::shared_ptr<OwnedJfc> receive_jfc;
  EventSource async_events;
  Arena::Block memory;
  JfsRing ring;
  std::unique_ptr<Jfs> model = nullptr;
};

// Answers liburma.
class UrmaDialect final : public Dialect {
 public:
  template <typename Command>
  using Result = Context::Result<Command>;

  explicit UrmaDialect(Context& context) : Dialect(context) {}

  // urma_dialect.cc
  std::optional<Reply> Answer(channel::CommandType type, std::span<const std::byte> body,
                              Attachments& fds) override;
  void Ring(const abi::Doorbell& doorbell, Time begun_at) override;
  Result<channel::urma::DescribeDevice> Execute(const channel::urma::DescribeDevice& command);
  Result<channel::urma::CreateJfc> Execute(const channel::urma::CreateJfc& command);
  Result<channel::urma::WakeJfc> Execute(const channel::urma::WakeJfc& command);
  Result<channel::urma::DestroyJfc> Execute(const channel::urma::DestroyJfc& command,
                                            Attachments& fds);

  // queues.cc
  Result<channel::urma::CreateJfr> Execute(const channel::urma::CreateJfr& command);
  Result<channel::urma::ModifyJfr> Execute(const channel::urma::ModifyJfr& command);
  Result<channel::urma::DestroyJfr> Execute(const channel::urma::DestroyJfr& command,
                                            Attachments& fds);
  Result<channel::urma::CreateJfs> Execute(const channel::urma::CreateJfs& command);
  Result<channel::urma::ModifyJfs> Execute(const channel::urma::ModifyJfs& command);
  Result<channel::urma::FlushJfs> Execute(const channel::urma::FlushJfs& command);
  Result<channel::urma::DestroyJfs> Execute(const channel::urma::DestroyJfs& command,
                                            Attachments& fds);

  // census.cc
  std::vector<Count> CountObjects() const override;
  std::vector<std::string> SourcesOf(uint64_t inode) const override;
  std::vector<std::string> DescribeQueues() const override;

 private:
  HandleTable<OwnedJfc> jfcs_;
  HandleTable<OwnedJfr> jfrs_;
  HandleTable<OwnedJfs> senders_;
  std::unordered_map<uint32_t, Jfs*> senders_by_number_;
};

}  // namespace fauxnic::driver::urma
