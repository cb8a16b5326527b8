#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace fauxnic {

// What one queue pair has done. docs/results.md defines each.
struct QpCounters {
  uint64_t packets_sent = 0;
  uint64_t packets_received = 0;
  uint64_t wire_bytes_sent = 0;
  uint64_t data_packets_sent = 0;

  // As a responder.
  uint64_t requests_executed = 0;
  uint64_t acks_sent = 0;
  uint64_t naks_sent = 0;
  uint64_t rnr_naks_sent = 0;
  uint64_t duplicate_requests = 0;
  uint64_t out_of_sequence = 0;

  // As a requester.
  uint64_t retransmits = 0;
  uint64_t timeouts = 0;
  uint64_t naks_received = 0;
  uint64_t rnr_naks_received = 0;
  uint64_t implied_naks = 0;

  uint64_t error_completions = 0;
  uint64_t cnps_sent = 0;
  uint64_t cnps_received = 0;
};

enum class DropReason : uint8_t {
  kLostOnLink,
  kNoRoute,
  kBadChecksum,
  kUnknownQp,
  kQpNotReady,
  kWrongService,
  kWrongAddress,
  kWrongQueueKey,
  kNoReceive,
  kOutOfSequence,
  kRefused,
  kSwitchBufferFull,
  kHeadroomFull,
  kReceiveBufferFull,
  kLinkDown,
  kPartition,
};

inline constexpr auto kDropReasonNames = std::to_array<std::string_view>(
    {"lost_on_link", "no_route", "bad_checksum", "unknown_qp", "qp_not_ready", "wrong_service",
     "wrong_address", "wrong_qkey", "no_receive", "out_of_sequence", "refused",
     "switch_buffer_full", "headroom_full", "receive_buffer_full", "link_down", "partition"});

}  // namespace fauxnic
