// Misuses of verbs, and their harmless neighbours. usage: misuses CASE

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <thread>
#include <utility>

#include <rdma/rdma_cma.h>

#include "examples/bugs/rig.h"

namespace {

constexpr size_t kLarge = 1 << 20;

// As Docker's default profile does.
void ForbidUserfaultfd() {
  std::array<sock_filter, 4> filter = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
                                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program = {filter.size(), filter.data()};
  Require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
          "forbidding userfaultfd");
}

char* Map(void* at = nullptr, int flags = MAP_PRIVATE) {
  return static_cast<char*>(mmap(at, kLarge, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0));
}

ibv_sge Part(const ibv_mr* mr, uint32_t offset, uint32_t length) {
  return {All(mr).addr + offset, length, mr->lkey};
}

// The allocator drops the pages of a block only when it has those around it too.
ibv_mr* RegisterAndLoseToTheHeap(bool trim, ibv_pd* pd) {
  constexpr size_t kBlock = 100'000;
  std::array<char*, 8> blocks{};
  std::thread([&] {
    for (char*& block : blocks) block = static_cast<char*>(std::malloc(kBlock));
  }).join();
  ibv_mr* const mr =
      ibv_reg_mr(pd, blocks[6] + (2 * kSize) - (reinterpret_cast<uint64_t>(blocks[6]) % kSize),
                 8 * kSize, kAccess);
  for (size_t i = trim ? 7 : 8; i-- > 0;) std::free(blocks[i]);
  if (trim) malloc_trim(0);
  return mr;  // NOLINT(clang-analyzer-unix.Malloc): it stays until the end.
}

// Lets go of registered memory in the way that is named, and has it again if it can.
ibv_mr* RegisterAndLose(std::string_view how, ibv_pd* pd) {
  if (how == "arena" || how == "trim") return RegisterAndLoseToTheHeap(how == "trim", pd);
  if (how == "free" || how == "small-free" || how == "realloc") {
    const size_t size = how == "small-free" ? kSize : kLarge;
    void* const block = std::malloc(size);
    ibv_mr* const mr = ibv_reg_mr(pd, block, size, kAccess);
    void* volatile const again =
        how == "realloc" ? std::realloc(block, 64 * kLarge) : (std::free(block), std::malloc(size));
    Require(again != nullptr, "allocating");
    if (size == kLarge)
      Map(static_cast<char*>(mr->addr) - (All(mr).addr % kSize), MAP_PRIVATE | MAP_FIXED_NOREPLACE);
    return mr;  // NOLINT(clang-analyzer-unix.Malloc): it stays until the end.
  }
  char* const pages = Map(nullptr, how == "shared-dontneed" ? MAP_SHARED : MAP_PRIVATE);
  ibv_mr* const mr =
      ibv_reg_mr(pd, pages, kLarge, kAccess | (how == "on-demand" ? IBV_ACCESS_ON_DEMAND : 0));
  for (size_t page = 100; how == "holes" && page-- > 0;) {
    madvise(pages + (2 * page * kSize), kSize, MADV_DONTNEED);
  }
  if (how == "munmap" || how == "on-demand") munmap(pages, kLarge);
  if (how == "elsewhere") munmap(pages + kLarge - kSize, kSize);
  if (how == "mremap") mremap(pages, kLarge, kLarge, MREMAP_MAYMOVE | MREMAP_FIXED, Map());
  if (how.ends_with("dontneed")) madvise(pages, kLarge, MADV_DONTNEED);
  Map(pages, MAP_PRIVATE | (how == "mmap" ? MAP_FIXED : MAP_FIXED_NOREPLACE));
  return mr;
}

void UseStale(std::string_view how, std::string_view user, End& client, End& server) {
  ibv_mr* const mr = RegisterAndLose(how, (user == "peer" ? server : client).pd);
  if (user == "own") client.Post(IBV_WR_RDMA_WRITE, Part(mr, 0, 64), All(server.mr));
  if (user == "peer") client.Post(IBV_WR_RDMA_WRITE, Part(client.mr, 0, 64), All(mr));
  if (user != "nobody") client.Complete();
  ibv_dereg_mr(mr);
}

ibv_wc Next(const End& end) {
  ibv_wc completion{};
  while (ibv_poll_cq(end.cq, 1, &completion) == 0) {
  }
  return completion;
}

void MisuseBuffers(std::string_view name, End& client, End& server) {
  auto* const block = static_cast<char*>(std::calloc(1, kSize));
  ibv_mr* const mr = ibv_reg_mr(client.pd, block, kSize, kAccess);
  const bool reads = name.ends_with("-read");
  const auto post = [&] {
    client.Post(reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, All(mr), All(server.mr));
  };
  if (name.starts_with("freed") || name == "moved-read") {
    name == "freed-receive" ? (void)client.Receive(All(mr)) : post();
    void* volatile const moved =
        name == "moved-read" ? std::realloc(block, kLarge) : (std::free(block), nullptr);
    if (name == "freed-receive") server.Post(IBV_WR_SEND, All(server.mr));
    Next(client);
    ibv_dereg_mr(mr);
    std::free(moved);
    return;
  }
  if (name == "deregistered") {
    post();
    ibv_dereg_mr(mr);
    Next(client);
    std::free(block);
    return;
  }
  if (name == "landed-read") {
    post();
    usleep(50'000);
    block[100] = 1;
    client.Complete();
  } else if (name == "overlap" || name == "fenced") {
    client.Post(IBV_WR_RDMA_READ, Part(mr, 0, 100), All(server.mr));
    client.Post(IBV_WR_RDMA_WRITE, Part(mr, 60, 100), All(server.mr),
                IBV_SEND_SIGNALED | (name == "fenced" ? IBV_SEND_FENCE : 0));
    client.Complete();
    client.Complete();
  } else if (name == "answered") {
    server.Receive(All(server.mr));
    client.Receive(All(client.mr));
    client.Post(IBV_WR_SEND, All(mr), {}, 0);
    server.Complete();
    server.Post(IBV_WR_SEND, All(server.mr));
    client.Complete();
    block[0] = 1;
    post();
    client.Complete();
    server.Complete();
  } else if (name == "never-used") {
    client.Receive(All(mr));
  }
  ibv_dereg_mr(mr);
  std::free(block);
}

void LeaveCmEvent() {
  rdma_event_channel* const events = rdma_create_event_channel();
  rdma_cm_id* id = nullptr;
  rdma_create_id(events, &id, nullptr, RDMA_PS_TCP);
  sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  rdma_resolve_addr(id, nullptr, reinterpret_cast<sockaddr*>(&address), 1000);
  rdma_cm_event* event = nullptr;
  rdma_get_cm_event(events, &event);
  rdma_destroy_id(id);
}

void FailARequest(std::string_view how, End& client, End& server) {
  ibv_sge local = All(client.mr);
  ibv_sge remote = All(server.mr);
  if (how == "lkey") local.lkey ^= 0x100000;
  if (how == "range") remote.addr += 8;
  if (how == "rights")
    remote = All(ibv_reg_mr(server.pd, server.buffer, kSize, int{IBV_ACCESS_LOCAL_WRITE}));
  if (how == "domain")
    remote = All(ibv_reg_mr(ibv_alloc_pd(server.context), server.buffer, kSize, kAccess));
  if (how == "short") server.Receive(Part(server.mr, 0, 10));
  client.Post(how == "short" ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, local, remote);
  const ibv_wc completion = Next(client);
  std::printf("request %lu, opcode %#x, length %#x\n", completion.wr_id, completion.opcode,
              completion.byte_len);
}

// Prints the order in which messages take the receives of a shared queue.
void UseSharedQueue(End& client, End& server) {
  ibv_srq_init_attr size = {.srq_context = nullptr, .attr = {kDepth, 1, 0}};
  ibv_qp_init_attr recipe{};
  recipe.send_cq = recipe.recv_cq = server.cq;
  recipe.srq = ibv_create_srq(server.pd, &size);
  recipe.qp_type = IBV_QPT_RC;
  ibv_destroy_qp(std::exchange(server.qp, ibv_create_qp(server.pd, &recipe)));
  Connect(client, server);
  for (uint32_t id = 0; id < 8; ++id) {
    ibv_sge room = Part(server.mr, 8 * id, 8);
    ibv_recv_wr request = {.wr_id = id, .next = nullptr, .sg_list = &room, .num_sge = 1};
    ibv_recv_wr* bad = nullptr;
    ibv_post_srq_recv(recipe.srq, &request, &bad);
  }
  for (uint32_t message = 0; message < 8; ++message) {
    client.Post(IBV_WR_SEND, Part(client.mr, 0, 8));
    client.Complete();
    std::printf("%lu", Next(server).wr_id);
  }
  std::printf("\n");
}

void RepeatARefusal(End& client) {
  for (int i = 0; i < 1000; ++i)
    Require(ibv_reg_mr(client.pd, client.buffer, kSize, int{IBV_ACCESS_REMOTE_WRITE}) == nullptr,
            "a refusal");
}

void FreeInAChild(End& client, End& server) {
  char* const pages = Map();
  ibv_mr* const mr = ibv_reg_mr(client.pd, pages, kLarge, kAccess);
  if (fork() == 0) std::exit(munmap(pages, kLarge));
  int status = 0;
  Require(wait(&status) > 0 && status == 0, "the child");
  server.Post(IBV_WR_RDMA_WRITE, All(server.mr), All(mr));
  server.Complete();
  ibv_dereg_mr(mr);
}

void ForgetTheMtu() {
  End fresh("0");
  ibv_qp_attr change{};
  change.qp_state = IBV_QPS_INIT;
  change.port_num = 1;
  ibv_modify_qp(fresh.qp, &change,
                IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  change.qp_state = IBV_QPS_RTR;
  ibv_modify_qp(fresh.qp, &change,
                IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
}

}  // namespace

int main(int argc, char** argv) {
  Require(argc > 1, "naming a case");
  const std::string_view name = argv[1];
  ForbidUserfaultfd();
  End client("0");
  End server("1");
  name == "srq" ? UseSharedQueue(client, server) : Connect(client, server);
  if (name == "stale") UseStale(argv[2], argv[3], client, server);
  if (name == "buffer") MisuseBuffers(argv[2], client, server);
  if (name == "fail") FailARequest(argv[2], client, server);
  if (name == "refusals") RepeatARefusal(client);
  if (name == "fork") FreeInAChild(client, server);
  if (name == "cm-event") LeaveCmEvent();
  if (name == "leak") ibv_alloc_pd(client.context);
  if (name == "skip-a-state" || name == "forget-the-port") {
    End fresh("0");
    ibv_qp_attr change{};
    change.qp_state = name == "skip-a-state" ? IBV_QPS_RTS : IBV_QPS_INIT;
    ibv_modify_qp(fresh.qp, &change, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS);
  }
  if (name == "forget-the-mtu") ForgetTheMtu();
  if (name == "starve") {
    client.Post(IBV_WR_SEND, All(client.mr));
    client.Complete();
  }
}
