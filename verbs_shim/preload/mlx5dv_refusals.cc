// The calls of libmlx5 that can be given one of our objects, and that the device lacks. The rest
// take only what these would have made, so they need no stand-in.

#include <cstddef>
#include <tuple>

#include "verbs_shim/preload/mlx5dv_routing.h"

namespace fauxnic::shim {

static bool IsOurs(ibv_qp_ex* qp) { return qp != nullptr && IsOurs(&qp->qp_base); }
static bool IsOurs(mlx5dv_mkey_init_attr* key) { return key != nullptr && IsOurs(key->pd); }

static bool IsOurs(const mlx5dv_obj* all, uint64_t kinds) {
  const auto has = [&](uint64_t kind, const auto& one) {
    return (kinds & kind) != 0 && IsOurs(one.in);
  };
  return all != nullptr && (has(MLX5DV_OBJ_QP, all->qp) || has(MLX5DV_OBJ_CQ, all->cq) ||
                            has(MLX5DV_OBJ_SRQ, all->srq) || has(MLX5DV_OBJ_AH, all->ah) ||
                            has(MLX5DV_OBJ_PD, all->pd));
}

template <typename Function>
struct Signature;

template <typename Returned, typename... Parameters>
struct Signature<Returned(Parameters...)> {
  using Result = Returned;
  template <size_t Index>
  using Parameter = std::tuple_element_t<Index, std::tuple<Parameters...>>;
};

}  // namespace fauxnic::shim

using fauxnic::shim::IsOurs;
using fauxnic::shim::Refuse;
using fauxnic::shim::Signature;

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#define EACH_1(of, name) of(name, 0)
#define EACH_2(of, name) EACH_1(of, name), of(name, 1)
#define EACH_3(of, name) EACH_2(of, name), of(name, 2)
#define EACH_4(of, name) EACH_3(of, name), of(name, 3)
#define EACH_5(of, name) EACH_4(of, name), of(name, 4)
#define EACH_6(of, name) EACH_5(of, name), of(name, 5)
#define EACH_7(of, name) EACH_6(of, name), of(name, 6)
#define PARAMETER(name, index) Signature<decltype(name)>::Parameter<index> argument_##index
#define ARGUMENT(name, index) argument_##index
#define RESULT(name) Signature<decltype(name)>::Result

// Defines a function as its header declares it. The first of its `count` arguments tells the
// device.
#define REFUSE(name, count)                                     \
  RESULT(name) name(EACH_##count(PARAMETER, name)) {            \
    if (IsOurs(argument_0)) return Refuse<RESULT(name)>();      \
    return FAUXNIC_LIBMLX5(name)(EACH_##count(ARGUMENT, name)); \
  }

extern "C" {

// These are newer than rdma-core 44, and a program may bring its own libmlx5.
mlx5dv_devx_obj* mlx5dv_devx_obj_import(ibv_context*, void*);
mlx5dv_devx_umem* mlx5dv_devx_umem_import(ibv_context*, void*);
int mlx5dv_get_data_direct_sysfs_path(ibv_context*, char*, size_t);
ibv_mr* mlx5dv_reg_dmabuf_mr(ibv_pd*, uint64_t, size_t, uint64_t, int, int, int);
mlx5dv_var* mlx5dv_var_import(ibv_context*, void*);

REFUSE(_mlx5dv_query_port, 4)
REFUSE(mlx5dv_alloc_dm, 3)
REFUSE(mlx5dv_alloc_var, 2)
REFUSE(mlx5dv_create_cq, 3)
REFUSE(mlx5dv_create_flow_action_esp, 3)
REFUSE(mlx5dv_create_flow_action_modify_header, 4)
REFUSE(mlx5dv_create_flow_action_packet_reformat, 5)
REFUSE(mlx5dv_create_flow_matcher, 2)
REFUSE(mlx5dv_create_mkey, 1)
REFUSE(mlx5dv_create_qp, 3)
REFUSE(mlx5dv_create_steering_anchor, 2)
REFUSE(mlx5dv_create_wq, 3)
REFUSE(mlx5dv_crypto_login, 2)
REFUSE(mlx5dv_crypto_login_create, 2)
REFUSE(mlx5dv_crypto_login_query_state, 2)
REFUSE(mlx5dv_crypto_logout, 1)
REFUSE(mlx5dv_dci_stream_id_reset, 2)
REFUSE(mlx5dv_dek_create, 2)
REFUSE(mlx5dv_devx_alloc_msi_vector, 1)
REFUSE(mlx5dv_devx_alloc_uar, 2)
REFUSE(mlx5dv_devx_cq_modify, 5)
REFUSE(mlx5dv_devx_cq_query, 5)
REFUSE(mlx5dv_devx_create_cmd_comp, 1)
REFUSE(mlx5dv_devx_create_eq, 5)
REFUSE(mlx5dv_devx_create_event_channel, 2)
REFUSE(mlx5dv_devx_general_cmd, 5)
REFUSE(mlx5dv_devx_obj_create, 5)
REFUSE(mlx5dv_devx_obj_import, 2)
REFUSE(mlx5dv_devx_qp_modify, 5)
REFUSE(mlx5dv_devx_qp_query, 5)
REFUSE(mlx5dv_devx_query_eqn, 3)
REFUSE(mlx5dv_devx_srq_modify, 5)
REFUSE(mlx5dv_devx_srq_query, 5)
REFUSE(mlx5dv_devx_umem_import, 2)
REFUSE(mlx5dv_devx_umem_reg, 4)
REFUSE(mlx5dv_devx_umem_reg_ex, 2)
REFUSE(mlx5dv_dr_action_create_dest_ibv_qp, 1)
REFUSE(mlx5dv_dr_domain_create, 2)
REFUSE(mlx5dv_get_clock_info, 2)
REFUSE(mlx5dv_get_data_direct_sysfs_path, 3)
REFUSE(mlx5dv_map_ah_to_qp, 2)
REFUSE(mlx5dv_modify_qp_lag_port, 2)
REFUSE(mlx5dv_modify_qp_udp_sport, 2)
REFUSE(mlx5dv_qp_ex_from_ibv_qp_ex, 1)
REFUSE(mlx5dv_query_qp_lag_port, 3)
REFUSE(mlx5dv_reg_dmabuf_mr, 7)
REFUSE(mlx5dv_reserved_qpn_alloc, 2)
REFUSE(mlx5dv_reserved_qpn_dealloc, 2)
REFUSE(mlx5dv_set_context_attr, 3)
REFUSE(mlx5dv_var_import, 2)
REFUSE(mlx5dv_vfio_process_events, 1)

int mlx5dv_init_obj(mlx5dv_obj* objects, uint64_t kinds) {
  return IsOurs(objects, kinds) ? Refuse<int>() : FAUXNIC_LIBMLX5(mlx5dv_init_obj)(objects, kinds);
}

// An errno value would pass for a descriptor.
int mlx5dv_vfio_get_events_fd(ibv_context* verbs) {
  if (!IsOurs(verbs)) return FAUXNIC_LIBMLX5(mlx5dv_vfio_get_events_fd)(verbs);
  errno = EOPNOTSUPP;
  return -1;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)
