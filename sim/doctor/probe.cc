// The verbs program that `fauxnic doctor` runs. It tries one thing, and says why if that fails.

#include <unistd.h>
#include <x86intrin.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include <infiniband/verbs.h>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/rma/connection.h"

namespace fauxnic::doctor {
namespace {

using Context = rma::Owned<ibv_context, ibv_close_device>;

template <typename T>
T* Made(T* object, const char* call) {
  if (object == nullptr) throw std::system_error(errno, std::generic_category(), call);
  return object;
}

void FindDeviceFiles() {
  if (access("/sys/class/infiniband/faux0", F_OK) != 0) {
    throw std::runtime_error("a program sees no /sys/class/infiniband/faux0");
  }
}

Context Open(int host) {
  setenv(channel::kHostVariable, std::to_string(host).c_str(), 1);
  const rma::Owned<ibv_device*, ibv_free_device_list> devices(
      Made(ibv_get_device_list(nullptr), "ibv_get_device_list"));
  if (*devices == nullptr) throw std::runtime_error("libibverbs lists no device");
  return Context(Made(ibv_open_device(*devices), "ibv_open_device"));
}

// One end of a connection, with memory that the other may write.
struct End {
  static constexpr size_t kWords = 16'384;
  static constexpr uint32_t kBytes = kWords * sizeof(uint32_t);

  explicit End(int host)
      : context(Open(host)),
        domain(Made(ibv_alloc_pd(context.get()), "ibv_alloc_pd")),
        region(Made(ibv_reg_mr(domain.get(), words.data(), kBytes,
                               IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
                    "ibv_reg_mr")),
        connection(domain.get(), {}, 1) {}

  uint64_t address() const { return reinterpret_cast<uint64_t>(words.data()); }

  std::vector<uint32_t> words = std::vector<uint32_t>(kWords);
  Context context;
  rma::Owned<ibv_pd, ibv_dealloc_pd> domain;
  rma::Owned<ibv_mr, ibv_dereg_mr> region;
  rma::Connection connection;
};

void WriteToAnotherHost() {
  End source(0);
  End target(1);
  source.connection.Connect(target.connection.address());
  target.connection.Connect(source.connection.address());
  std::iota(source.words.begin(), source.words.end(), 1);

  ibv_sge piece = {.addr = source.address(), .length = End::kBytes, .lkey = source.region->lkey};
  ibv_send_wr request{};
  request.opcode = IBV_WR_RDMA_WRITE;
  request.send_flags = IBV_SEND_SIGNALED;
  request.sg_list = &piece;
  request.num_sge = 1;
  request.wr.rdma = {.remote_addr = target.address(), .rkey = target.region->rkey};
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(source.connection.qp(), &request, &refused)) {
    throw std::system_error(error, std::generic_category(), "ibv_post_send");
  }
  ibv_wc completion{};
  int count = 0;
  while (count == 0) count = ibv_poll_cq(source.connection.cq(), 1, &completion);
  if (count < 0) throw std::runtime_error("ibv_poll_cq failed");
  if (completion.status != IBV_WC_SUCCESS) {
    throw std::runtime_error(std::string("a write failed: ") +
                             ibv_wc_status_str(completion.status));
  }
  if (target.words != source.words) throw std::runtime_error("a write left the wrong bytes");
}

// The run's timeout is far shorter, so this ends only on the virtual clock.
constexpr std::chrono::minutes kNap{60};

void SleepAndWrite() {
  std::this_thread::sleep_for(kNap);
  WriteToAnotherHost();
}

void TimeASleepByTheCounter() {
  const uint64_t before = __rdtsc();
  std::this_thread::sleep_for(kNap);
  if (std::chrono::nanoseconds(__rdtsc() - before) < kNap / 2) {
    throw std::runtime_error("rdtsc shows the machine's own count");
  }
}

}  // namespace
}  // namespace fauxnic::doctor

int main(int argc, char** argv) try {
  namespace doctor = fauxnic::doctor;
  const std::map<std::string, void (*)()> tasks = {{"files", doctor::FindDeviceFiles},
                                                   {"open", [] { doctor::Open(0); }},
                                                   {"write", doctor::WriteToAnotherHost},
                                                   {"sleep", doctor::SleepAndWrite},
                                                   {"counter", doctor::TimeASleepByTheCounter}};
  if (argc != 2 || !tasks.contains(argv[1])) {
    throw std::invalid_argument("this program is a part of `fauxnic doctor`");
  }
  tasks.at(argv[1])();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
