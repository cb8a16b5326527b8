#include "verbs_shim/driver/port_counters.h"

#include "nic_model/nic.h"

namespace fauxnic::driver {
namespace {

// The data counters take whole frames, in units of four bytes.
uint64_t Words(uint64_t packets, uint64_t wire_bytes) {
  constexpr uint64_t kPreambleAndGap = 8 + 12;
  return (wire_bytes - (packets * kPreambleAndGap)) / 4;
}

}  // namespace

std::vector<PortCounter> ReadPortCounters(const Nic& nic) {
  const QpCounters qps = nic.SumOfCounters();
  const Nic::Arrivals& arrivals = nic.arrivals();
  return {
      {"counters/port_xmit_packets", qps.packets_sent},
      {"counters/port_xmit_data", Words(qps.packets_sent, qps.wire_bytes_sent)},
      {"counters/port_rcv_packets", arrivals.packets},
      {"counters/port_rcv_data", Words(arrivals.packets, arrivals.wire_bytes)},
      {"counters/port_rcv_errors", nic.totals().damaged_packets},
      {"counters/excessive_buffer_overrun_errors", nic.totals().overruns},

      // These count what happens only to an InfiniBand link.
      {"counters/VL15_dropped", 0},
      {"counters/link_downed", 0},
      {"counters/link_error_recovery", 0},
      {"counters/local_link_integrity_errors", 0},
      {"counters/port_rcv_constraint_errors", 0},
      {"counters/port_rcv_remote_physical_errors", 0},
      {"counters/port_rcv_switch_relay_errors", 0},
      {"counters/port_xmit_constraint_errors", 0},
      {"counters/port_xmit_discards", 0},
      {"counters/port_xmit_wait", 0},
      {"counters/symbol_error", 0},

      {"hw_counters/duplicate_request", qps.duplicate_requests},
      {"hw_counters/implied_nak_seq_err", qps.implied_naks},
      {"hw_counters/local_ack_timeout_err", qps.timeouts},
      {"hw_counters/np_cnp_sent", qps.cnps_sent},
      {"hw_counters/out_of_buffer", qps.rnr_naks_sent},
      {"hw_counters/out_of_sequence", qps.out_of_sequence},
      {"hw_counters/packet_seq_err", qps.naks_received},
      {"hw_counters/rnr_nak_retry_err", qps.rnr_naks_received},
      {"hw_counters/rp_cnp_handled", qps.cnps_received},
  };
}

}  // namespace fauxnic::driver
