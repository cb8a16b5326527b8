// Checks libfabric's RMA calls from host 0 to host 1, over the verbs provider or EFA's.
// usage: fauxnic run --hosts 2 -- libfabric_rma msg|rdm|efa
//
// The target is a child whose memory the initiator also maps. So what a call has done there can be
// seen at the very moment of its completion.

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#include "tests/clients/libfabric_checks.h"

namespace {

constexpr size_t kMemorySize = 1 << 20;
constexpr size_t kQueueSize = 16;
constexpr size_t kLength = 10'001;  // Several packets, the last of them padded.
constexpr size_t kInjectLength = 33;
constexpr size_t kOffset = 77;

using Memory = std::span<uint8_t>;
using fauxnic::test::Check;
using fauxnic::test::Expect;

// What the initiator must know of the target.
struct Card {
  std::array<char, 64> address;
  uint64_t key;
};

// An endpoint with its memory. The process's end frees it.
struct Side {
  Side(std::string_view kind, const char* own_address, Memory bytes) : memory(bytes) {
    const bool efa = kind == "efa";
    fi_info* const hints = fi_allocinfo();
    hints->caps = FI_MSG | FI_RMA;
    hints->mode = efa ? 0 : FI_RX_CQ_DATA;
    hints->ep_attr->type = kind == "msg" ? FI_EP_MSG : FI_EP_RDM;
    hints->tx_attr->size = kQueueSize;
    hints->domain_attr->cq_data_size = sizeof(uint32_t);
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup(efa ? "efa" : "verbs");
    Check(fi_getinfo(FI_VERSION(1, 17), efa ? nullptr : own_address, nullptr, efa ? 0 : FI_SOURCE,
                     hints, &info));
    fi_freeinfo(hints);

    fi_eq_attr eq_attributes{};
    eq_attributes.wait_obj = FI_WAIT_UNSPEC;
    fi_cq_attr cq_attributes{};
    cq_attributes.format = FI_CQ_FORMAT_DATA;
    Check(fi_fabric(info->fabric_attr, &fabric, nullptr));
    Check(fi_eq_open(fabric, &eq_attributes, &events, nullptr));
    Check(fi_domain(fabric, info, &domain, nullptr));
    Check(fi_cq_open(domain, &cq_attributes, &completions, nullptr));
    Check(fi_mr_reg(domain, memory.data(), memory.size(),
                    FI_READ | FI_WRITE | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0, 0,
                    &region, nullptr));
  }

  bool connects() const { return info->ep_attr->type == FI_EP_MSG; }

  void OpenEndpoint(fi_info* description) {
    Check(fi_endpoint(domain, description, &endpoint, nullptr));
    Check(fi_ep_bind(endpoint, &completions->fid, FI_TRANSMIT | FI_RECV));
    fi_av_attr attributes{};
    if (!connects()) Check(fi_av_open(domain, &attributes, &addresses, nullptr));
    Check(fi_ep_bind(endpoint, connects() ? &events->fid : &addresses->fid, 0));
    Check(fi_enable(endpoint));
  }

  fi_info* Await(uint32_t expected) const {
    uint32_t event = 0;
    fi_eq_cm_entry entry{};
    Check(fi_eq_sread(events, &event, &entry, sizeof(entry), -1, 0));
    Expect(event == expected, "the wrong event came");
    return entry.info;
  }

  std::optional<fi_cq_data_entry> Poll() const {
    fi_cq_data_entry entry{};
    const ssize_t result = fi_cq_read(completions, &entry, 1);
    if (result == -FI_EAGAIN) return std::nullopt;
    Check(result);
    return entry;
  }

  Memory memory;
  fi_info* info = nullptr;
  fid_fabric* fabric = nullptr;
  fid_eq* events = nullptr;
  fid_domain* domain = nullptr;
  fid_cq* completions = nullptr;
  fid_mr* region = nullptr;
  fid_av* addresses = nullptr;
  fid_ep* endpoint = nullptr;
};

// Passes on the data of each remote completion, until the initiator hangs up.
void Serve(Side target, int initiator) {
  fid_pep* listener = nullptr;
  if (target.connects()) {
    Check(fi_passive_ep(target.fabric, target.info, &listener, nullptr));
    Check(fi_pep_bind(listener, &target.events->fid, 0));
    Check(fi_listen(listener));
  } else {
    target.OpenEndpoint(target.info);
  }
  Card card{.address = {}, .key = fi_mr_key(target.region)};
  size_t size = card.address.size();
  Check(
      fi_getname(target.connects() ? &listener->fid : &target.endpoint->fid, &card.address, &size));
  Check(send(initiator, &card, sizeof(card), 0));
  if (target.connects()) {
    target.OpenEndpoint(target.Await(FI_CONNREQ));
    // FI_RX_CQ_DATA: writedata and injectdata each use up a receive.
    for (int i = 0; i < 2; ++i) Check(fi_recv(target.endpoint, nullptr, 0, nullptr, 0, nullptr));
    Check(fi_accept(target.endpoint, nullptr, 0));
    target.Await(FI_CONNECTED);
  }
  for (char ignored = 0; recv(initiator, &ignored, 1, MSG_DONTWAIT) != 0;) {
    const std::optional<fi_cq_data_entry> entry = target.Poll();
    if (!entry) continue;
    Expect((entry->flags & FI_REMOTE_CQ_DATA) != 0, "the target got a completion without data");
    Check(send(initiator, &entry->data, sizeof(entry->data), 0));
  }
}

class Initiator {
 public:
  Initiator(const Side& side, int target, Memory remote)
      : side_(side), target_(target), remote_(remote) {
    Card card{};
    Expect(recv(target, &card, sizeof(card), 0) == sizeof(card), "the target didn't start");
    key_ = card.key;
    if (side_.connects()) {
      fi_info description = *side_.info;
      description.dest_addr = &card.address;
      description.dest_addrlen = description.src_addrlen;
      side_.OpenEndpoint(&description);
      Check(fi_connect(side_.endpoint, &card.address, nullptr, 0));
      side_.Await(FI_CONNECTED);
    } else {
      side_.OpenEndpoint(side_.info);
      Check(fi_av_insert(side_.addresses, &card.address, 1, &peer_, 0, nullptr));
    }
  }

  void CheckReads() {
    fid_ep* const ep = side_.endpoint;
    Transfer("read", FI_READ, whole_, [&] {
      return fi_read(ep, local_, kLength, descriptors_[0], peer_, address(), key_, this);
    });
    Transfer("readv", FI_READ, pieces_, [&] {
      return fi_readv(ep, pieces_.data(), descriptors_.data(), 2, peer_, address(), key_, this);
    });
    Transfer("readmsg", FI_READ, pieces_, [&] { return WithMessage(fi_readmsg, FI_COMPLETION); });
  }

  void CheckWrites() {
    fid_ep* const ep = side_.endpoint;
    Transfer("write", FI_WRITE, whole_, [&] {
      return fi_write(ep, local_, kLength, descriptors_[0], peer_, address(), key_, this);
    });
    Transfer("writev", FI_WRITE, pieces_, [&] {
      return fi_writev(ep, pieces_.data(), descriptors_.data(), 2, peer_, address(), key_, this);
    });
    Transfer("writemsg", FI_WRITE, pieces_,
             [&] { return WithMessage(fi_writemsg, FI_COMPLETION); });
    Transfer("writemsg with delivery completion", FI_WRITE | FI_DELIVERY_COMPLETE, pieces_,
             [&] { return WithMessage(fi_writemsg, FI_COMPLETION | FI_DELIVERY_COMPLETE); });
    Transfer("writedata", FI_WRITE, whole_, [&] {
      return fi_writedata(ep, local_, kLength, descriptors_[0], 0xdada, peer_, address(), key_,
                          this);
    });
    ExpectData(0xdada);
  }

  void CheckInjections() {
    fid_ep* const ep = side_.endpoint;
    const std::vector<iovec> few = {{local_, kInjectLength}};
    Transfer("inject", FI_WRITE | FI_INJECT, few,
             [&] { return fi_inject_write(ep, local_, kInjectLength, peer_, address(), key_); });
    Transfer("injectdata", FI_WRITE | FI_INJECT, few, [&] {
      return fi_inject_writedata(ep, local_, kInjectLength, 0xfeed, peer_, address(), key_);
    });
    ExpectData(0xfeed);
  }

  // The writes are so long that they are posted faster than they are sent.
  void CheckFullQueue() {
    const auto post = [&] {
      return fi_write(side_.endpoint, local_, kMemorySize, descriptors_[0], peer_,
                      reinterpret_cast<uint64_t>(remote_.data()), key_, this);
    };
    // An injection has no completion to say that its slot is free, but a later write's does.
    Check(post());
    AwaitCompletion(FI_WRITE);
    size_t accepted = 0;
    ssize_t result = 0;
    while (accepted < 100 * kQueueSize && (result = post()) == 0) ++accepted;
    Expect(result == -FI_EAGAIN, "the queue never filled");
    Expect(accepted >= kQueueSize, "the queue was full too soon");
    for (; accepted > 0; --accepted) AwaitCompletion(FI_WRITE);
    Check(post());
    AwaitCompletion(FI_WRITE);
    Expect(std::ranges::equal(side_.memory, remote_), "the memories differ");
    std::puts("full queue");
  }

 private:
  uint64_t address() const { return reinterpret_cast<uint64_t>(&remote_[kOffset]); }

  ssize_t WithMessage(decltype(&fi_writemsg) call, uint64_t flags) {
    const fi_rma_iov there = {.addr = address(), .len = kLength, .key = key_};
    const fi_msg_rma message = {.msg_iov = pieces_.data(),
                                .desc = descriptors_.data(),
                                .iov_count = pieces_.size(),
                                .addr = peer_,
                                .rma_iov = &there,
                                .rma_iov_count = 1,
                                .context = this,
                                .data = 0};
    return call(side_.endpoint, &message, flags);
  }

  void Progress() const { Expect(!side_.Poll(), "a completion came unasked"); }

  void AwaitCompletion(uint64_t direction) const {
    std::optional<fi_cq_data_entry> entry;
    while (!entry) entry = side_.Poll();
    Expect(entry->op_context == this && (entry->flags & direction) != 0, "the completion is wrong");
  }

  void ExpectData(uint64_t expected) const {
    uint64_t data = 0;
    Check(recv(target_, &data, sizeof(data), 0));
    Expect(data == expected, "the target got the wrong data");
  }

  // Checks that `post` moves exactly the bytes of `pieces`, to or from the target's at kOffset.
  void Transfer(const char* name, uint64_t kind, std::span<const iovec> pieces,
                const std::function<ssize_t()>& post) {
    const bool reads = (kind & FI_READ) != 0;
    const Memory here = side_.memory.first(4 * kLength);
    const Memory there = remote_.first(4 * kLength);
    for (const Memory memory : {here, there}) std::ranges::generate(memory, std::ref(random_));
    const Memory destination = reads ? here : there;
    std::vector expected(destination.begin(), destination.end());
    size_t offset = kOffset;
    for (const auto& [base, length] : pieces) {
      const size_t start = static_cast<uint8_t*>(base) - local_;
      std::copy_n(reads ? &there[offset] : &here[start], length, &expected[reads ? start : offset]);
      offset += length;
    }

    ssize_t result = 0;
    while ((result = post()) == -FI_EAGAIN) Progress();  // An rdm endpoint connects on first use.
    Check(result);
    if ((kind & FI_INJECT) != 0) {
      std::ranges::fill(here, 0);  // The buffer is ours again at once.
    } else {
      AwaitCompletion(kind);
    }
    // No other completion promises that the bytes have landed.
    if (!reads && (kind & FI_DELIVERY_COMPLETE) == 0) {
      while (!std::ranges::equal(destination, expected)) Progress();
    }
    Expect(std::ranges::equal(destination, expected), name);
    std::puts(name);
  }

  Side side_;
  int target_;
  Memory remote_;
  uint64_t key_ = 0;
  fi_addr_t peer_ = FI_ADDR_UNSPEC;
  std::minstd_rand random_;
  uint8_t* local_ = side_.memory.data();
  std::array<void*, 2> descriptors_ = {fi_mr_desc(side_.region), fi_mr_desc(side_.region)};
  std::array<iovec, 1> whole_ = {{{local_, kLength}}};
  std::array<iovec, 2> pieces_ = {{{local_ + (2 * kLength), 5000}, {local_ + 3, kLength - 5000}}};
};

Memory MapMemory() {
  void* const bytes =
      mmap(nullptr, kMemorySize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Expect(bytes != MAP_FAILED, "there is no memory");
  return {static_cast<uint8_t*>(bytes), kMemorySize};
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view kind = argc == 2 ? argv[1] : "";
  Expect(kind == "msg" || kind == "rdm" || kind == "efa", "usage: libfabric_rma msg|rdm|efa");
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const Memory remote = MapMemory();
  std::array<int, 2> ends{};
  Check(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()));
  const pid_t child = fork();
  Check(child);
  close(ends[child == 0 ? 0 : 1]);
  if (child == 0) {
    setenv("FAUXNIC_HOST", "1", 1);
    Serve(Side(kind, "127.0.0.2", remote), ends[1]);
    return 0;
  }

  Initiator initiator(Side(kind, "127.0.0.1", MapMemory()), ends[0], remote);
  initiator.CheckReads();
  initiator.CheckWrites();
  initiator.CheckInjections();
  // That provider queues what its device has no room for.
  if (kind != "efa") initiator.CheckFullQueue();
  close(ends[0]);
  int status = 0;
  Expect(waitpid(child, &status, 0) == child && status == 0, "the target failed");
}
