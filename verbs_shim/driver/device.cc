#include "verbs_shim/driver/device.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>

#include "transport/connection.h"
#include "verbs_shim/channel/efa.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/driver/rate_limits.h"

namespace fauxnic::driver {
namespace {

struct LinkMode {
  uint64_t gbps;
  uint8_t width;  // 1: 1X, 2: 4X, 4: 8X.
  uint8_t speed;  // Of a lane. 4: 10, 32: 25, 64: 50, 128: 100 Gb/s.
};

// Verbs can name only lanes and their speed, so a port reports the fastest mode that it reaches.
LinkMode LinkModeFor(Rate rate) {
  constexpr auto kModes = std::to_array<LinkMode>({{10, 1, 4},
                                                   {25, 1, 32},
                                                   {40, 2, 4},
                                                   {50, 1, 64},
                                                   {100, 2, 32},
                                                   {200, 2, 64},
                                                   {400, 2, 128},
                                                   {800, 4, 128}});
  LinkMode best = {.gbps = 2, .width = 1, .speed = 1};
  for (const LinkMode& mode : kModes) {
    if (Rate::Gbps(mode.gbps) <= rate) best = mode;
  }
  return best;
}

// EFA's formats have 16 bits for a count or a number, and 24 for a key.
Profile::Limits LimitsOf(const Profile& profile) {
  Profile::Limits limits = profile.limits;
  if (profile.identity.interface != Interface::kEfa) return limits;
  for (uint32_t* depth : {&limits.max_qp_wr, &limits.max_cqe}) {
    *depth =
        std::bit_floor(std::clamp(*depth, channel::efa::kMinSendDepth, channel::efa::kMaxDepth));
  }
  limits.max_qp = std::min(limits.max_qp, channel::efa::kMaxDepth);
  limits.max_mr = std::min<uint32_t>(limits.max_mr, UINT16_MAX);
  return limits;
}

}  // namespace

Device::Device(Nic& model)
    : nic(model),
      limits(LimitsOf(model.profile())),
      domains(limits.max_pd),
      regions(limits.max_mr),
      windows(limits.max_mr),
      memory(limits.max_dm_size),
      addresses(limits.max_ah),
      cqs(limits.max_cq),
      srqs(limits.max_srq),
      qps(limits.max_qp),
      last_srq_number(model.host() << 8) {}

// The EUI-64 of the MAC address.
uint64_t Device::guid() const {
  const MacAddress mac = MacAddressOf(nic.host());
  const std::array<uint8_t, 8> bytes = {mac[0], mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};
  return be64toh(std::bit_cast<uint64_t>(bytes));
}

ibv_mtu Device::active_mtu() const {
  return static_cast<ibv_mtu>(std::countr_zero(nic.profile().mtu / 128));
}

ibv_device_attr Device::attributes() const {
  const auto number = [](uint32_t limit) { return static_cast<int>(limit); };
  ibv_device_attr device{};
  std::ranges::copy(std::string_view(FAUXNIC_VERSION), std::begin(device.fw_ver));
  device.node_guid = device.sys_image_guid = htobe64(guid());
  device.vendor_id = nic.profile().identity.vendor_id;
  device.vendor_part_id = nic.profile().identity.part_id;
  device.device_cap_flags = IBV_DEVICE_BAD_QKEY_CNTR | IBV_DEVICE_CURR_QP_STATE_MOD |
                            IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
                            IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
                            IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_XRC;
  device.max_mr_size = kMaxRegionSize;
  device.page_size_cap = ~uint64_t{0xfff};
  device.max_qp = number(limits.max_qp);
  device.max_qp_wr = device.max_srq_wr = number(limits.max_qp_wr);
  device.max_sge = device.max_sge_rd = device.max_srq_sge = number(limits.max_sge);
  device.max_cq = number(limits.max_cq);
  device.max_cqe = number(limits.max_cqe);
  device.max_mr = device.max_mw = number(limits.max_mr);
  device.max_pd = number(limits.max_pd);
  device.max_ah = number(limits.max_ah);
  device.max_srq = number(limits.max_srq);
  device.max_qp_rd_atom = device.max_qp_init_rd_atom = number(limits.max_rd_atom);
  device.max_res_rd_atom = number(limits.max_rd_atom * limits.max_qp);
  device.max_mcast_grp = device.max_mcast_qp_attach = device.max_total_mcast_qp_attach =
      number(kMaxAttachments);
  device.atomic_cap = IBV_ATOMIC_HCA;
  device.max_pkeys = 1;
  device.local_ca_ack_delay = 8;  // 4.096 us times 2 to this power: about 1 ms.
  device.phys_port_cnt = 1;
  return device;
}

// The capabilities that stay zero are missing.
ibv_device_attr_ex Device::extended_attributes() const {
  ibv_device_attr_ex device{};
  device.orig_attr = attributes();
  device.device_cap_flags_ex = device.orig_attr.device_cap_flags;
  device.phys_port_cnt_ex = device.orig_attr.phys_port_cnt;
  device.packet_pacing_caps = PacingCapabilities(nic.rate_table());
  device.completion_timestamp_mask = INT64_MAX;
  device.hca_core_clock = clock_khz();
  device.max_dm_size = limits.max_dm_size;

  constexpr uint32_t kMessages =
      IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
  constexpr uint32_t kAnyOperation =
      kMessages | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
  device.odp_caps = {.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
                     .per_transport_caps = {.rc_odp_caps = kAnyOperation,
                                            .uc_odp_caps = kMessages | IBV_ODP_SUPPORT_WRITE,
                                            .ud_odp_caps = kMessages}};
  device.xrc_odp_caps = kAnyOperation;
  return device;
}

ibv_port_attr Device::port_attributes() const {
  constexpr uint8_t kPhysicalDisabled = 3;
  constexpr uint8_t kPhysicalLinkUp = 5;
  const LinkMode mode = LinkModeFor(nic.port_rate());
  ibv_port_attr port{};
  port.state = nic.port_up() ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  port.phys_state = nic.port_up() ? kPhysicalLinkUp : kPhysicalDisabled;
  port.link_layer = IBV_LINK_LAYER_ETHERNET;
  port.flags = IBV_QPF_GRH_REQUIRED;
  port.port_cap_flags = IBV_PORT_IP_BASED_GIDS;
  port.max_mtu = IBV_MTU_4096;
  port.active_mtu = active_mtu();
  port.active_width = mode.width;
  port.active_speed = mode.speed;
  port.max_msg_sz = kMaxMessageSize;
  port.gid_tbl_len = channel::kGidTableSize;
  port.pkey_tbl_len = 1;
  port.max_vl_num = 1;
  port.qkey_viol_cntr = nic.totals().queue_key_violations;
  return port;
}

}  // namespace fauxnic::driver
