#pragma once

#include <arpa/inet.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <ostream>

#include <fauxnic/testing_host.h>
#include <fauxnic/testing_peer.h>
#include <gmock/gmock.h>

namespace fauxnic::testing {

// An error leaves the other fields undefined.
inline void PrintTo(const Completion& wc, std::ostream* out) {
  *out << "{request " << wc.wr_id << " of QP " << wc.qp_num << ": " << ibv_wc_status_str(wc.status);
  if (wc.status == IBV_WC_SUCCESS) {
    *out << ", opcode " << wc.opcode << ", " << wc.byte_len << " bytes";
    if ((wc.wc_flags & IBV_WC_WITH_IMM) != 0) *out << ", immediate " << ntohl(wc.imm_data);
  }
  *out << "}";
}

inline void PrintTo(const Buffer& buffer, std::ostream* out) {
  *out << "a buffer of " << buffer.size() << " bytes";
}

// These take any ibv_wc.

MATCHER_P(HasStatus, status,
          (negation ? "hasn't the status \"" : "has the status \"") +
              std::string(ibv_wc_status_str(status)) + "\"") {
  *result_listener << "whose status is \"" << ibv_wc_status_str(arg.status) << "\"";
  return arg.status == status;
}

inline auto Succeeded() { return HasStatus(IBV_WC_SUCCESS); }

inline auto HasId(uint64_t id) { return ::testing::Field("wr_id", &ibv_wc::wr_id, id); }

inline auto HasOpcode(ibv_wc_opcode opcode) {
  return ::testing::AllOf(Succeeded(), ::testing::Field("opcode", &ibv_wc::opcode, opcode));
}

inline auto HasLength(uint32_t length) {
  return ::testing::AllOf(Succeeded(), ::testing::Field("byte_len", &ibv_wc::byte_len, length));
}

// In the host's byte order.
MATCHER_P(HasImmediate, value, "") {
  return arg.status == IBV_WC_SUCCESS && (arg.wc_flags & IBV_WC_WITH_IMM) != 0 &&
         ntohl(arg.imm_data) == static_cast<uint32_t>(value);
}

// These take a Buffer or any contiguous container, and say where it first differs.

MATCHER_P2(HoldsAt, offset, expected,
           (negation ? "doesn't hold the " : "holds the ") +
               std::to_string(std::size(expected) * sizeof(*std::data(expected))) +
               " expected bytes at offset " + std::to_string(offset)) {
  const auto start = static_cast<size_t>(offset);
  const size_t room = std::size(arg) * sizeof(*std::data(arg));
  const size_t size = std::size(expected) * sizeof(*std::data(expected));
  if (start > room || size > room - start) {
    *result_listener << "which ends after " << room << " bytes";
    return false;
  }
  const auto* const found = reinterpret_cast<const uint8_t*>(std::data(arg)) + start;
  const auto* const wanted = reinterpret_cast<const uint8_t*>(std::data(expected));
  size_t differences = 0;
  for (size_t i = 0; i < size; ++i) {
    if (found[i] == wanted[i] || ++differences > 1) continue;
    *result_listener << "whose byte " << start + i << " is " << +found[i] << ", not " << +wanted[i];
  }
  if (differences > 1) *result_listener << "; " << differences << " bytes differ";
  return differences == 0;
}

template <typename Container>
auto Holds(const Container& expected) {
  return HoldsAt(0, expected);
}

}  // namespace fauxnic::testing
