#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/units.h"
#include "nic_model/abi/interface.h"
#include "transport/connection.h"
#include "transport/datagram/settings.h"

namespace fauxnic {

enum class FrameSource : uint8_t { kSynthesised, kPagemap };

// A NIC as data. The built-in ones are the files in nic_model/profiles/, and docs/nic.md explains
// each setting.
struct Profile {
  struct Identity {
    uint32_t vendor_id = 0;
    uint32_t part_id = 0;
    Interface interface = Interface::kVerbs;
    bool mlx5dv = false;  // Whether it answers to libmlx5's calls.
  };

  // What some vendors lack.
  struct Features {
    bool resize_cq = true;
    bool last_wqe_event = true;
  };

  // Named as in `ibv_device_attr`. Receive queues, shared or not, have the limits of send queues.
  struct Limits {
    uint32_t max_qp = 0;
    uint32_t max_qp_wr = 0;
    uint32_t max_sge = 0;
    uint32_t max_inline_data = 0;
    uint32_t max_rd_atom = 0;
    uint32_t max_cq = 0;
    uint32_t max_cqe = 0;
    uint32_t max_mr = 0;
    uint32_t max_pd = 0;
    uint32_t max_ah = 0;
    uint32_t max_srq = 0;
    uint64_t max_dm_size = 0;
  };

  // The machine around the NIC. A live program spends its own time on the first four.
  struct Host {
    Time doorbell{};  // For each call that posts sends.
    Time post{};      // For each request in it, and for each receive.
    Time poll{};      // For each completion.
    Time wakeup{};    // From an interrupt to its thread.
    Time command{};   // For each other verb.
    Time registration{};
    Time registration_per_page{};
    Time page_fault{};
    Time page_fault_per_page{};
    uint64_t page_size = 0;  // Of live programs.
    FrameSource frames = FrameSource::kSynthesised;
  };

  struct Pcie {
    uint32_t generation = 0;  // With 0 there is no link, and memory is as near as a register.
    uint32_t lanes = 0;
    uint64_t max_payload = 0;
    uint64_t max_read_request = 0;
    uint32_t outstanding_reads = 0;
    double efficiency = 0;    // What acknowledgements and credits leave.
    Time read_latency{};      // There and back.
    Time write_latency{};     // One way.
    uint64_t push_limit = 0;  // The largest entry that comes with its doorbell.
  };

  struct Transmit {
    uint32_t packet_cycles = 0;
    uint32_t request_cycles = 0;  // More, for the first packet of a request,
    uint32_t read_cycles = 0;     // and for the first response to a read.
    uint32_t latency_cycles = 0;
    uint64_t buffer = 0;  // How far each priority fetches ahead of the port.
    uint64_t turn = 0;    // A send queue keeps the pacer until it has given this much.
  };

  struct Pacer {
    uint32_t rate_table = 0;  // Entries.
    uint32_t max_groups = 0;
    bool charges_cycles = true;
  };

  struct Receive {
    uint32_t packet_cycles = 0;
    uint32_t latency_cycles = 0;
    uint64_t buffer = 0;
  };

  struct Completions {
    uint32_t latency_cycles = 0;
    // An interrupt waits for this long, or for this many completions.
    Time moderation_period{};
    uint32_t moderation_count = 0;
  };

  struct Cache {
    uint32_t entries = 0;  // With 0, the whole table is on the chip.
    uint32_t outstanding_misses = 0;
  };

  Time cycle() const { return Time((std::pico::den + (clock_hertz / 2)) / clock_hertz); }

  std::string name;                // Or the path of its file.
  std::vector<std::string> files;  // That it was read from.
  std::string description;
  Rate port_rate;
  uint64_t clock_hertz = 0;
  uint32_t mtu = 0;
  uint32_t ack_every = 0;
  Recovery recovery = Recovery::kGoBackN;
  std::optional<uint32_t> reorder_tolerance;
  Identity identity;
  Features features;
  Limits limits;
  Host host;
  Pcie pcie;
  Transmit transmit;
  Pacer pacer;
  Receive receive;
  Completions completions;
  ChannelSettings channel;
  Cache context_cache;
  uint32_t context_fill_cycles = 0;  // What a miss takes from the pipeline.
  Cache translation_cache;
};

}  // namespace fauxnic
