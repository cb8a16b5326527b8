#pragma once

#include <urma_api.h>

namespace fauxnic::urma {

// The calls that a recorder stands in front of, without their prefix.
// clang-format off
#define FAUXNIC_RECORDED_URMA_CALLS(X)                                    \
  X(create_context) X(delete_context) X(create_jfc) X(delete_jfc)         \
  X(create_jfs) X(modify_jfs) X(delete_jfs) X(flush_jfs)                  \
  X(create_jfr) X(modify_jfr) X(delete_jfr)                               \
  X(create_jetty) X(modify_jetty) X(delete_jetty) X(flush_jetty)          \
  X(register_seg) X(unregister_seg) X(import_seg)                         \
  X(import_jfr) X(unimport_jfr) X(import_jetty) X(unimport_jetty)         \
  X(post_jfs_wr) X(post_jfr_wr) X(post_jetty_send_wr) X(post_jetty_recv_wr) \
  X(poll_jfc) X(rearm_jfc) X(wait_jfc)
// clang-format on

// Every other call that does the same work goes through these too. Any argument may be null.
struct Calls {
#define FAUXNIC_MEMBER(name) decltype(&urma_##name) name;  // NOLINT(bugprone-macro-parentheses)
  FAUXNIC_RECORDED_URMA_CALLS(FAUXNIC_MEMBER)
#undef FAUXNIC_MEMBER
};

}  // namespace fauxnic::urma

// The recorder's library has it. It puts its own functions in the table, which call those that were
// there.
extern "C" [[gnu::weak, gnu::visibility("default")]] void fauxnic_record_urma(
    fauxnic::urma::Calls* calls);
