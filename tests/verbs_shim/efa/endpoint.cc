#include "tests/verbs_shim/efa/endpoint.h"

#include <utility>

namespace fauxnic::test::efa {
namespace {

ibv_cq* NewCq(ibv_context* context, ibv_comp_channel* channel, const Options& options) {
  ibv_cq_init_attr_ex attributes{};
  attributes.cqe = options.cq_depth;
  attributes.channel = channel;
  attributes.wc_flags = IBV_WC_STANDARD_FLAGS;
  efadv_cq_init_attr own{};
  own.wc_flags = EFADV_WC_EX_WITH_SGID;
  ibv_cq_ex* const cq = options.create_cq(context, &attributes, &own, sizeof(own));
  // Older releases of libefa leave this to the caller.
  if (cq != nullptr) cq->channel = channel;
  return ibv_cq_ex_to_cq(cq);
}

ibv_qp* NewQp(ibv_pd* pd, ibv_cq* cq, const Options& options) {
  ibv_qp_init_attr_ex attributes{};
  attributes.send_cq = attributes.recv_cq = cq;
  attributes.cap = {options.depth, options.depth, 2, 3, abi::efa::kMaxInline};
  attributes.qp_type = options.type;
  attributes.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  attributes.pd = pd;
  attributes.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  if (options.type == IBV_QPT_UD) return ibv_create_qp_ex(pd->context, &attributes);
  attributes.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
  efadv_qp_init_attr own{};
  own.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD;
  return options.create_qp(pd->context, &attributes, &own, sizeof(own));
}

VerbsTest::Settings OnEfa(VerbsTest::Settings settings) {
  settings.insert(settings.begin(), "nic.profile=efa");
  return settings;
}

}  // namespace

void PrintTo(const Outcome& outcome, std::ostream* out) {
  *out << "{request " << outcome.wr_id << ": vendor_err " << outcome.vendor_err << "}";
}

Endpoint::Endpoint(const Options& chosen)
    : options(chosen),
      memory(Pattern(options.memory, options.host)),
      context(Own(OpenDevice(options.host))),
      pd(Own(ibv_alloc_pd(context.get()))),
      mr(Own(ibv_reg_mr(pd.get(), memory.data(), memory.size(), options.access))),
      channel(Own(ibv_create_comp_channel(context.get()))),
      cq(Own(NewCq(context.get(), channel.get(), options))),
      qp(Own(NewQp(pd.get(), cq.get(), options))) {
  Start();
}

void Endpoint::Start() const {
  for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    Require(MoveTo(next) == 0, "starting a QP");
  }
}

int Endpoint::MoveTo(ibv_qp_state state) const {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  attributes.port_num = 1;
  attributes.qkey = kQueueKey;
  attributes.rnr_retry = options.rnr_retry;
  int mask = IBV_QP_STATE;
  if (state == IBV_QPS_INIT) mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
  if (state == IBV_QPS_RTS) mask |= IBV_QP_SQ_PSN;
  if (state == IBV_QPS_RTS && options.type == IBV_QPT_DRIVER) mask |= IBV_QP_RNR_RETRY;
  return ibv_modify_qp(qp.get(), &attributes, mask);
}

ibv_qp_state Endpoint::state() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  Require(ibv_query_qp(qp.get(), &attributes, IBV_QP_STATE, &initial) == 0, "ibv_query_qp");
  return attributes.qp_state;
}

ibv_gid Endpoint::gid() const {
  ibv_gid own{};
  Require(ibv_query_gid(context.get(), 1, 0, &own) == 0, "ibv_query_gid");
  return own;
}

uint64_t Endpoint::address(size_t offset) const {
  return reinterpret_cast<uint64_t>(memory.data()) + offset;
}

ibv_sge Endpoint::Segment(size_t offset, uint32_t length) const {
  return {address(offset), length, mr->lkey};
}

Bytes Endpoint::Slice(size_t offset, size_t length) const {
  return {memory.data() + offset, memory.data() + offset + length};
}

ibv_ah* Endpoint::AddressOf(const ibv_gid& other) {
  ibv_ah_attr attributes{};
  attributes.grh.dgid = other;
  attributes.is_global = attributes.port_num = 1;
  return addresses.emplace_back(Own(ibv_create_ah(pd.get(), &attributes))).get();
}

ibv_qp_ex* Endpoint::Begin(uint64_t id) const {
  ibv_qp_ex* const builder = ibv_qp_to_qp_ex(qp.get());
  ibv_wr_start(builder);
  builder->wr_id = id;
  builder->wr_flags = IBV_SEND_SIGNALED;
  return builder;
}

int Endpoint::Finish(const Target& target) const {
  ibv_qp_ex* const builder = ibv_qp_to_qp_ex(qp.get());
  ibv_wr_set_ud_addr(builder, target.ah, target.qp, target.queue_key);
  return ibv_wr_complete(builder);
}

int Endpoint::Send(uint64_t id, const Target& target, const std::vector<ibv_sge>& data) const {
  ibv_qp_ex* const builder = Begin(id);
  ibv_wr_send(builder);
  ibv_wr_set_sge_list(builder, data.size(), data.data());
  return Finish(target);
}

int Endpoint::Read(uint64_t id, const Target& target, const ibv_sge& into, uint32_t key,
                   uint64_t from) const {
  ibv_qp_ex* const builder = Begin(id);
  ibv_wr_rdma_read(builder, key, from);
  ibv_wr_set_sge_list(builder, 1, &into);
  return Finish(target);
}

int Endpoint::Receive(uint64_t id, std::vector<ibv_sge> buffers) const {
  ibv_recv_wr request = {id, nullptr, buffers.data(), static_cast<int>(buffers.size())};
  ibv_recv_wr* refused = nullptr;
  return ibv_post_recv(qp.get(), &request, &refused);
}

std::optional<Outcome> Endpoint::Poll() const {
  auto* const queue = reinterpret_cast<ibv_cq_ex*>(cq.get());
  ibv_poll_cq_attr attributes{};
  const int result = ibv_start_poll(queue, &attributes);
  if (result == ENOENT) return std::nullopt;
  Require(result == 0, "ibv_start_poll");
  Outcome outcome{};
  outcome.wr_id = queue->wr_id;
  outcome.status = queue->status;
  outcome.opcode = ibv_wc_read_opcode(queue);
  outcome.vendor_err = ibv_wc_read_vendor_err(queue);
  outcome.byte_len = ibv_wc_read_byte_len(queue);
  outcome.imm_data = ibv_wc_read_imm_data(queue);
  outcome.wc_flags = ibv_wc_read_wc_flags(queue);
  outcome.src_qp = ibv_wc_read_src_qp(queue);
  outcome.slid = ibv_wc_read_slid(queue);
  if (ibv_gid source{}; efadv_wc_read_sgid(efadv_cq_from_ibv_cq_ex(queue), &source) == 0) {
    outcome.source = source;
  }
  ibv_end_poll(queue);
  return outcome;
}

Outcome Endpoint::Next() const {
  std::optional<Outcome> outcome;
  Require(testing::Testbed::RunUntil([&] { return (outcome = Poll()).has_value(); },
                                     std::chrono::seconds(60)),
          "waiting for a completion");
  return outcome.value_or(Outcome{});
}

EfaTest::EfaTest(Settings settings) : VerbsTest(OnEfa(std::move(settings))) {}

void EfaPairTest::ExpectStillWorking() {
  EXPECT_EQ(client.state(), IBV_QPS_RTS);
  ASSERT_EQ(server.Receive(1000, {server.Segment(0, 100)}), 0);
  ASSERT_EQ(client.Send(1001, to_server, {client.Segment(0, 100)}), 0);
  EXPECT_THAT(client.Next(), Ended(1001));
  EXPECT_THAT(server.Next(), Ended(1000));
  EXPECT_EQ(server.Slice(0, 100), client.Slice(0, 100));
}

}  // namespace fauxnic::test::efa
