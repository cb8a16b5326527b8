// The commands of an EFA device.

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <unordered_map>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "nic_model/jetty/switchboard.h"
#include "verbs_shim/driver/dialect.h"
#include "verbs_shim/driver/efa/efa_objects.h"
#include "verbs_shim/driver/qp_attributes.h"

namespace fauxnic::driver {
namespace efa {
namespace {

namespace command = channel::efa;

absl::Status CheckShape(const command::CreateQp& qp, const Profile::Limits& limits) {
  const ibv_qp_cap& size = qp.capacities;
  if (qp.type != IBV_QPT_UD && qp.type != IBV_QPT_DRIVER) {
    return absl::UnimplementedError("EFA has only UD and SRD queue pairs");
  }
  if (size.max_send_wr > limits.max_qp_wr || size.max_send_sge > abi::efa::kMaxSendSegments ||
      qp.receive_depth > command::kMaxDepth || size.max_recv_sge > command::kMaxReceiveSegments ||
      uint64_t{size.max_recv_wr} * size.max_recv_sge > qp.receive_depth) {
    return absl::InvalidArgumentError("more work requests or SGEs than the device allows");
  }
  if (size.max_inline_data > abi::efa::kMaxInline) {
    return absl::InvalidArgumentError("EFA has room for 32 bytes of inline data");
  }
  if (!std::has_single_bit(size.max_send_wr) || !std::has_single_bit(qp.receive_depth)) {
    return absl::InvalidArgumentError("the size of a ring must be a power of two");
  }
  return absl::OkStatus();
}

std::string Describe(channel::Handle handle, const Cq& cq) {
  return absl::StrCat(
      "CQ ", handle, ", which ",
      cq.model.overrun() ? "has overrun" : absl::StrCat("holds ", cq.ring.unpolled(), " unpolled"),
      cq.ring.armed() ? " and is armed" : " and isn't armed");
}

class EfaDialect final : public Dialect {
 public:
  template <typename Command>
  using Result = Context::Result<Command>;

  explicit EfaDialect(Context& context) : Dialect(context) {}

  std::optional<Reply> Answer(channel::CommandType type, std::span<const std::byte> body,
                              Attachments& fds) override {
    return AnswerAmong<command::CreateAddress, command::DestroyAddress, command::CreateCq,
                       command::DestroyCq, command::CreateQp, command::ModifyQp, command::QueryQp,
                       command::DestroyQp>(*this, type, body, fds);
  }

  void Ring(const abi::Doorbell& doorbell, Time begun_at) override {
    const auto found = jetties_.find(doorbell.qp);
    if (found == jetties_.end() || found->second->state() == JettyState::kReset) return;
    if (doorbell.kind == abi::DoorbellKind::kSend) {
      found->second->RingDoorbell(doorbell.produced, begun_at);
    } else {
      found->second->RingReceiveDoorbell();
    }
  }

  std::vector<Count> CountObjects() const override {
    return {{qps_.size(), "QP"}, {cqs_.size(), "CQ"}, {addresses_.size(), "AH"}};
  }

  std::vector<std::string> SourcesOf(uint64_t inode) const override {
    std::vector<std::string> sources;
    cqs_.ForEach([&](channel::Handle handle, const Cq& cq) {
      const EventSocket* const socket = cq.completion_events.socket();
      if (socket == nullptr || socket->program_inode() != inode) return;
      sources.push_back("an event of " + Describe(handle, cq));
    });
    return sources;
  }

  std::vector<std::string> DescribeQueues() const override {
    std::vector<std::string> lines;
    cqs_.ForEach([&](channel::Handle handle, const Cq& cq) {
      if (cq.ring.unpolled() > 0) lines.push_back(Describe(handle, cq));
    });
    qps_.ForEach([&](channel::Handle /*handle*/, const Qp& qp) {
      lines.push_back(absl::StrFormat("QP %#x is in %s; receives posted: %d, sends outstanding: %d",
                                      qp.jetty().number(), NameOfState(qp.attributes().qp_state),
                                      qp.receives_posted(), qp.jetty().outstanding()));
    });
    return lines;
  }

  Result<command::CreateAddress> Execute(const command::CreateAddress& wish) {
    const IpAddress gid = {wish.gid};
    if (!gid.is_ipv4() || gid.is_multicast()) {
      return absl::InvalidArgumentError("no host's EFA device could have that GID");
    }
    FAUXNIC_ASSIGN_OR_RETURN(const auto domain, FindDomain(wish.domain));
    FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device().addresses.Take());
    FAUXNIC_ASSIGN_OR_RETURN(const AddressBook::Entry entry, domain->addresses.Add(gid));
    return command::CreateAddress::Reply{
        .handle = addresses_.Add(std::make_shared<Address>(std::move(share), domain, entry)),
        .number = *entry};
  }

  Result<command::DestroyAddress> Execute(const command::DestroyAddress& wish) {
    FAUXNIC_RETURN_IF_ERROR(addresses_.Remove(wish.handle).status());
    return channel::Nothing{};
  }

  Result<command::CreateCq> Execute(const command::CreateCq& wish) {
    using abi::efa::CompletionEntry;
    if (!std::has_single_bit(wish.depth) || wish.depth > device().limits.max_cqe) {
      return absl::InvalidArgumentError("cqe must be from 1 to max_cqe");
    }
    if (wish.entry_size != sizeof(CompletionEntry) &&
        (wish.entry_size != CompletionEntry::kShortSize || wish.shows_sources != 0)) {
      return absl::InvalidArgumentError("a completion has 32 bytes, or 16 without a source GID");
    }
    FAUXNIC_ASSIGN_OR_RETURN(const auto socket, channels().FindOptional(wish.channel));
    FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device().cqs.Take());
    FAUXNIC_ASSIGN_OR_RETURN(Arena::Block memory,
                             arena().Allocate(command::CqMemorySize(wish.depth, wish.entry_size)));
    std::byte* const start = memory.get();
    const std::shared_ptr<Cq> cq(new Cq{.share = std::move(share),
                                        .completion_events = {socket, wish.element},
                                        .async_events = {async_events(), wish.element},
                                        .memory = std::move(memory),
                                        .ring = {start, wish, completion_written()},
                                        .nic = device().nic});
    return command::CreateCq::Reply{.handle = cqs_.Add(cq), .memory = Arena::OffsetOf(cq->memory)};
  }

  Result<command::DestroyCq> Execute(const command::DestroyCq& wish, Attachments& fds) {
    FAUXNIC_ASSIGN_OR_RETURN(const auto cq, cqs_.Remove(wish.handle));
    return command::DestroyCq::Reply{cq->async_events.Finish(fds.received[0].get()),
                                     cq->completion_events.Finish(fds.received[1].get())};
  }

  Result<command::CreateQp> Execute(const command::CreateQp& wish) {
    FAUXNIC_RETURN_IF_ERROR(CheckShape(wish, device().limits));
    FAUXNIC_ASSIGN_OR_RETURN(const auto domain, FindDomain(wish.domain));
    FAUXNIC_ASSIGN_OR_RETURN(const auto send_cq, cqs_.Find(wish.send_cq));
    FAUXNIC_ASSIGN_OR_RETURN(const auto receive_cq, cqs_.Find(wish.receive_cq));
    FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device().qps.Take());
    const command::QpMemory layout(nullptr, wish.capacities.max_send_wr, wish.receive_depth);
    FAUXNIC_ASSIGN_OR_RETURN(Arena::Block memory, arena().Allocate(layout.size()));
    // libefa's table has this many places, and it takes the numbers modulo that.
    const uint32_t places = std::bit_ceil(device().limits.max_qp);
    const std::optional<uint32_t> number = device().nic.switchboard().FreeNumber(
        Switchboard::kFirstNumber, Switchboard::kFirstNumber + places - 1);
    if (!number) return absl::ResourceExhaustedError("no QP number is free");

    const auto qp = std::make_shared<Qp>(device(),
                                         Qp::Parts{std::move(share),
                                                   domain,
                                                   send_cq,
                                                   receive_cq,
                                                   {async_events(), wish.element},
                                                   std::move(memory)},
                                         wish, *number);
    if (checks_buffers()) {
      qp->send_ring().Witness([this, &owner = domain->domain->model()](const SendRequest& read) {
        return FingerprintOf(owner, read);
      });
    }
    jetties_[*number] = &qp->jetty();
    return command::CreateQp::Reply{qps_.Add(qp), *number, Arena::OffsetOf(qp->parts().memory)};
  }

  Result<command::ModifyQp> Execute(const command::ModifyQp& wish) {
    FAUXNIC_ASSIGN_OR_RETURN(const auto qp, qps_.Find(wish.handle));
    if ((wish.mask & IBV_QP_RATE_LIMIT) != 0) return absl::UnimplementedError("no rate limits");
    FAUXNIC_RETURN_IF_ERROR(qp->Modify(wish.attributes, wish.mask));
    return channel::Nothing{};
  }

  Result<command::QueryQp> Execute(const command::QueryQp& wish) {
    FAUXNIC_ASSIGN_OR_RETURN(const auto qp, qps_.Find(wish.handle));
    return qp->attributes();
  }

  Result<command::DestroyQp> Execute(const command::DestroyQp& wish, Attachments& fds) {
    FAUXNIC_ASSIGN_OR_RETURN(const auto qp, qps_.Remove(wish.handle));
    jetties_.erase(qp->jetty().number());
    return command::DestroyQp::Reply{qp->async_events().Finish(fds.received[0].get()), 0};
  }

 private:
  absl::StatusOr<std::shared_ptr<AddressedDomain>> FindDomain(channel::Handle handle) {
    FAUXNIC_ASSIGN_OR_RETURN(auto domain, domains().Find(handle));
    std::erase_if(addressed_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<AddressedDomain> found = addressed_[handle].lock();
    if (!found) addressed_[handle] = found = std::make_shared<AddressedDomain>(std::move(domain));
    return found;
  }

  std::map<channel::Handle, std::weak_ptr<AddressedDomain>> addressed_;
  HandleTable<Address> addresses_;
  HandleTable<Cq> cqs_;
  HandleTable<Qp> qps_;
  std::unordered_map<uint32_t, Jetty*> jetties_;
};

}  // namespace
}  // namespace efa

std::unique_ptr<Dialect> MakeEfaDialect(Context& context) {
  return std::make_unique<efa::EfaDialect>(context);
}

}  // namespace fauxnic::driver
