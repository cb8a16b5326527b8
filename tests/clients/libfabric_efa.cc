// Takes an endpoint of libfabric's EFA provider on host 0 through some steps, with a peer on host
// 1, and prints what libfabric reports. usage: fauxnic run --hosts 2 --set nic.profile=efa --
// libfabric_efa rdm|dgram STEP...
//        libfabric_efa --version
//
//   open         Opens the CQ and the endpoint.
//   fault=SPEC   Adds a fault.
//   insert       Puts the peer into the address vector; `remove` takes it out.
//   send         Sends to the peer, and prints the outcome.
//   peer-sends   Has the peer send, and goes on once its device has delivered the message.
//   peer-closes  Has the peer close its endpoint.
//   receive      Posts a receive, and prints the outcome.
//   read         Prints what the CQ and the event queue give, within a while.

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <span>
#include <string>
#include <string_view>

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>

#include "tests/clients/libfabric_checks.h"

namespace {

using fauxnic::test::Check;
using fauxnic::test::Expect;

constexpr size_t kMessageSize = 200;
constexpr useconds_t kPauseUs = 1000;
constexpr int kRoundsToSettle = 50;
constexpr int kRoundsToFail = 20'000;

using Address = std::array<char, 64>;

enum Order : char { kInsert, kSend, kClose };

struct Side {
  explicit Side(fi_ep_type type) {
    fi_info* const hints = fi_allocinfo();
    hints->caps = FI_MSG;
    hints->mode = type == FI_EP_DGRAM ? FI_MSG_PREFIX | FI_CONTEXT2 : 0;
    hints->ep_attr->type = type;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup("efa");
    Check(fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints, &info));
    fi_freeinfo(hints);

    fi_eq_attr eq_attributes{};
    fi_av_attr av_attributes{};
    Check(fi_fabric(info->fabric_attr, &fabric, nullptr));
    Check(fi_eq_open(fabric, &eq_attributes, &events, nullptr));
    Check(fi_domain(fabric, info, &domain, nullptr));
    Check(fi_av_open(domain, &av_attributes, &addresses, nullptr));
    Check(fi_mr_reg(domain, &memory, sizeof(memory), FI_SEND | FI_RECV, 0, 0, 0, &region, nullptr));
    std::strcpy(&memory.sent.at(info->ep_attr->msg_prefix_size), "hello");  // NOLINT(*strcpy)
  }

  // Returns the call that has failed, if one has.
  const char* Open() {
    fi_cq_attr attributes{};
    attributes.format = FI_CQ_FORMAT_MSG;
    if (fi_cq_open(domain, &attributes, &completions, nullptr) != 0) return "fi_cq_open";
    if (fi_endpoint(domain, info, &endpoint, nullptr) != 0) return "fi_endpoint";
    Check(fi_ep_bind(endpoint, &completions->fid, FI_TRANSMIT | FI_RECV));
    Check(fi_ep_bind(endpoint, &addresses->fid, 0));
    Check(fi_ep_bind(endpoint, &events->fid, 0));
    Check(fi_enable(endpoint));
    // An RDM endpoint posts its own receives only now.
    fi_cq_read(completions, nullptr, 0);
    return nullptr;
  }

  Address Name() const {
    Address address{};
    size_t size = address.size();
    Check(fi_getname(&endpoint->fid, address.data(), &size));
    return address;
  }

  void Insert(const Address& address) {
    Expect(fi_av_insert(addresses, address.data(), 1, &peer, 0, nullptr) == 1, "no insertion");
  }

  void Send() {
    Check(fi_send(endpoint, memory.sent.data(), kMessageSize, fi_mr_desc(region), peer, &sending));
  }

  void Receive() {
    Check(fi_recv(endpoint, memory.received.data(), kMessageSize, fi_mr_desc(region),
                  FI_ADDR_UNSPEC, &receiving));
  }

  // What the CQ gives first within this many rounds.
  std::string Read(int rounds) const {
    fi_cq_msg_entry entry{};
    ssize_t result = fi_cq_read(completions, &entry, 1);
    for (; result == -FI_EAGAIN && rounds > 0; --rounds) {
      usleep(kPauseUs);
      result = fi_cq_read(completions, &entry, 1);
    }
    if (result == -FI_EAGAIN) return "EAGAIN";
    if (result == -FI_EAVAIL) return ReadError();
    Check(result);
    if ((entry.flags & FI_RECV) == 0) return "sent";
    return std::string("received ") + &memory.received.at(info->ep_attr->msg_prefix_size);
  }

  std::string ReadError() const {
    fi_cq_err_entry entry{};
    Check(fi_cq_readerr(completions, &entry, 0));
    return "EAVAIL, prov_errno " + std::to_string(entry.prov_errno) + ": " +
           fi_cq_strerror(completions, entry.prov_errno, entry.err_data, nullptr, 0);
  }

  void PrintEvents() const {
    for (fi_eq_err_entry entry{}; fi_eq_readerr(events, &entry, 0) > 0; entry = {}) {
      std::printf("event: %s, prov_errno %d\n", fi_strerror(entry.err), entry.prov_errno);
    }
  }

  struct {
    std::array<char, kMessageSize> sent;
    std::array<char, kMessageSize> received;
  } memory{};
  fi_context2 sending{};
  fi_context2 receiving{};
  fi_info* info = nullptr;
  fid_fabric* fabric = nullptr;
  fid_eq* events = nullptr;
  fid_domain* domain = nullptr;
  fid_av* addresses = nullptr;
  fid_mr* region = nullptr;
  fid_cq* completions = nullptr;
  fid_ep* endpoint = nullptr;
  fi_addr_t peer = FI_ADDR_NOTAVAIL;
};

// libfabric's own ending wants every object closed, and only it would remove the shared memory that
// 1.17 makes even when told not to use it.
[[noreturn]] void Leave() {
  std::ifstream maps("/proc/self/maps");
  for (std::string word; maps >> word;) {
    if (word.starts_with("/dev/shm/")) unlink(word.c_str());
  }
  std::fflush(stdout);
  _exit(0);
}

struct Message {
  Order order;
  Address address;
};

// Answers each order with its own address, and makes progress between them.
void Obey(fi_ep_type type, int master) {
  Side side(type);
  Expect(side.Open() == nullptr, "the peer has no endpoint");
  const Address name = side.Name();
  Message message{};
  for (ssize_t size = 0; (size = recv(master, &message, sizeof(message), MSG_DONTWAIT)) != 0;) {
    if (size < 0) {
      if (side.endpoint != nullptr) side.Read(0);
      usleep(kPauseUs);
      continue;
    }
    switch (message.order) {
      case kInsert:
        if (side.peer == FI_ADDR_NOTAVAIL) side.Insert(message.address);
        break;
      case kSend:
        side.Send();
        side.Read(kRoundsToFail);
        break;
      case kClose:
        Check(fi_close(&side.endpoint->fid));
        side.endpoint = nullptr;
        break;
    }
    Check(send(master, &name, sizeof(name), 0));
  }
}

void Take(Side& side, std::string_view step, int peer) {
  const auto order = [&](Order what) {
    const Message message = {what, side.Name()};
    Address answer{};
    Check(send(peer, &message, sizeof(message), 0));
    Expect(recv(peer, &answer, sizeof(answer), 0) > 0, "the peer has gone");
    return answer;
  };
  constexpr std::string_view kFault = "fault=";
  if (step == "open") {
    if (const char* const call = side.Open()) std::printf("%s failed\n", call);
  } else if (step.starts_with(kFault)) {
    const std::string command = "fauxnic fault add " + std::string(step.substr(kFault.size()));
    Expect(std::system(command.c_str()) == 0, "the fault is refused");  // NOLINT(cert-env33-c)
  } else if (step == "insert") {
    side.Insert(order(kInsert));
  } else if (step == "remove") {
    Check(fi_av_remove(side.addresses, &side.peer, 1, 0));
  } else if (step == "send") {
    side.Send();
    std::puts(side.Read(kRoundsToFail).c_str());
  } else if (step == "peer-sends" || step == "peer-closes") {
    order(step == "peer-sends" ? kSend : kClose);
  } else {
    Expect(step == "receive" || step == "read", "there is no such step");
    if (step == "receive") side.Receive();
    std::puts(side.Read(kRoundsToSettle).c_str());
    side.PrintEvents();
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, argc);
  if (argc == 2 && std::string_view(arguments[1]) == "--version") {
    std::printf("%u.%u\n", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
    return 0;
  }
  Expect(argc > 2, "usage: libfabric_efa rdm|dgram STEP...");
  const fi_ep_type type = std::string_view(arguments[1]) == "rdm" ? FI_EP_RDM : FI_EP_DGRAM;
  std::array<int, 2> link{};
  Check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link.data()));
  if (fork() == 0) {
    close(link[0]);
    setenv("FAUXNIC_HOST", "1", 1);
    Obey(type, link[1]);
    Leave();
  }
  close(link[1]);
  Side side(type);
  for (const char* const step : arguments.subspan(2)) Take(side, step, link[0]);
  close(link[0]);
  int status = 0;
  Expect(wait(&status) > 0 && status == 0, "the peer has failed");
  Leave();
}
