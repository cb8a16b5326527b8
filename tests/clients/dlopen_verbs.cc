// Loads libibverbs at run time, as NCCL does, and sends itself a datagram.

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <iostream>

#include <infiniband/verbs.h>

#define VERB(name) Expect(reinterpret_cast<decltype(&(name))>(dlsym(library, #name)), #name)

namespace {

template <typename T>
T Expect(T value, const char* what) {
  if (value) return value;
  std::cerr << "dlopen_verbs: " << what << " failed\n";
  std::exit(1);
}

}  // namespace

int main() {
  Expect(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD) == nullptr, "starting without it");
  void* const library = Expect(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL), "dlopen");
  ibv_device* const device = Expect(VERB(ibv_get_device_list)(nullptr), "listing")[0];
  ibv_context* const context = Expect(VERB(ibv_open_device)(Expect(device, "finding")), "opening");
  ibv_pd* const pd = VERB(ibv_alloc_pd)(context);
  std::array<char, 100> buffer = {"through dlopen"};
  const ibv_mr* const mr =
      VERB(ibv_reg_mr)(pd, buffer.data(), buffer.size(), IBV_ACCESS_LOCAL_WRITE);

  ibv_qp_init_attr recipe{};
  recipe.send_cq = recipe.recv_cq = VERB(ibv_create_cq)(context, 2, nullptr, nullptr, 0);
  recipe.cap = {1, 1, 1, 1, 0};
  recipe.qp_type = IBV_QPT_UD;
  ibv_qp* const qp = Expect(VERB(ibv_create_qp)(pd, &recipe), "creating a QP");
  ibv_qp_attr attributes{};
  attributes.port_num = 1;
  for (const int mask :
       std::array<int, 3>{IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN}) {
    attributes.qp_state = static_cast<ibv_qp_state>(attributes.qp_state + 1);
    Expect(VERB(ibv_modify_qp)(qp, &attributes, IBV_QP_STATE | mask) == 0, "modifying");
  }
  ibv_ah_attr address{};
  address.is_global = address.port_num = 1;
  VERB(ibv_query_gid)(context, 1, 0, &address.grh.dgid);

  const auto start = reinterpret_cast<uint64_t>(buffer.data());
  ibv_sge from = {start, 20, mr->lkey};
  ibv_sge to = {start + 20, 60, mr->lkey};
  ibv_recv_wr receive = {.wr_id = 0, .next = nullptr, .sg_list = &to, .num_sge = 1};
  ibv_send_wr send{};
  send.opcode = IBV_WR_SEND;
  send.sg_list = &from;
  send.num_sge = 1;
  send.wr.ud = {VERB(ibv_create_ah)(pd, &address), qp->qp_num, 0};
  ibv_recv_wr* bad_receive = nullptr;
  ibv_send_wr* bad_send = nullptr;
  Expect(ibv_post_recv(qp, &receive, &bad_receive) == 0 && ibv_post_send(qp, &send, &bad_send) == 0,
         "posting");
  ibv_wc wc{};
  while (ibv_poll_cq(recipe.recv_cq, 1, &wc) == 0) {
  }
  std::cout << device->name << ": " << &buffer[60] << '\n';
  return wc.status;
}
