#include "nic_model/profile_settings.h"

#include <array>
#include <string_view>

#include "nic_model/page_table.h"

namespace fauxnic {
namespace {

constexpr auto kRecoveryNames = std::to_array<std::string_view>({"go-back-n", "selective-repeat"});
constexpr auto kInterfaceNames = std::to_array<std::string_view>({"verbs", "efa", "urma"});
constexpr auto kFrameSourceNames = std::to_array<std::string_view>({"synthesised", "pagemap"});

constexpr uint64_t kMostCycles = 1'000'000;
constexpr Time kLongestCost = 1ms;

void BindLimits(Schema& schema, const std::string& prefix, Profile::Limits& limits) {
  schema.Count(prefix + "max_qp", limits.max_qp, 1, 1 << 16);
  schema.Count(prefix + "max_qp_wr", limits.max_qp_wr, 1, 1 << 15);
  schema.Count(prefix + "max_sge", limits.max_sge, 1, 64);
  schema.Count(prefix + "max_inline_data", limits.max_inline_data, 0, 4096);
  schema.Count(prefix + "max_rd_atom", limits.max_rd_atom, 1, 255);
  schema.Count(prefix + "max_cq", limits.max_cq, 1, 1 << 17);
  schema.Count(prefix + "max_cqe", limits.max_cqe, 1, 1 << 22);
  schema.Count(prefix + "max_mr", limits.max_mr, 1, 1 << 20);
  schema.Count(prefix + "max_pd", limits.max_pd, 1, 1 << 20);
  schema.Count(prefix + "max_ah", limits.max_ah, 1, 1 << 20);
  schema.Count(prefix + "max_srq", limits.max_srq, 1, 1 << 16);
  schema.Size(prefix + "max_dm_size", limits.max_dm_size, 0, 1 << 30);
}

void BindHost(Schema& schema, const std::string& prefix, Profile::Host& host) {
  schema.Duration(prefix + "doorbell", host.doorbell, 0s, kLongestCost);
  schema.Duration(prefix + "post", host.post, 0s, kLongestCost);
  schema.Duration(prefix + "poll", host.poll, 0s, kLongestCost);
  schema.Duration(prefix + "wakeup", host.wakeup, 0s, kLongestCost);
  schema.Duration(prefix + "command", host.command, 0s, kLongestCost);
  schema.Duration(prefix + "registration", host.registration, 0s, 1s);
  schema.Duration(prefix + "registration_per_page", host.registration_per_page, 0s, 100us);
  schema.Duration(prefix + "page_fault", host.page_fault, 0s, 1s);
  schema.Duration(prefix + "page_fault_per_page", host.page_fault_per_page, 0s, 100us);
  schema.SizeAmong(prefix + "page_size", host.page_size, {kPageSizes.begin(), kPageSizes.end()});
  schema.Choice(prefix + "frames", host.frames, kFrameSourceNames);
}

void BindPcie(Schema& schema, const std::string& prefix, Profile::Pcie& pcie) {
  const std::vector<uint64_t> packet_sizes = {128, 256, 512, 1024, 2048, 4096};
  schema.Count(prefix + "generation", pcie.generation, 0, 5);
  schema.CountAmong(prefix + "lanes", pcie.lanes, {1, 2, 4, 8, 16, 32});
  schema.SizeAmong(prefix + "max_payload", pcie.max_payload, packet_sizes);
  schema.SizeAmong(prefix + "max_read_request", pcie.max_read_request, packet_sizes);
  schema.Count(prefix + "outstanding_reads", pcie.outstanding_reads, 1, 1024);
  schema.Number(prefix + "efficiency", pcie.efficiency, 0.1, 1);
  schema.Duration(prefix + "read_latency", pcie.read_latency, 0s, kLongestCost);
  schema.Duration(prefix + "write_latency", pcie.write_latency, 0s, kLongestCost);
  schema.Size(prefix + "push_limit", pcie.push_limit, 0, 8192);
}

void BindPipelines(Schema& schema, const std::string& prefix, Profile& profile) {
  Profile::Transmit& transmit = profile.transmit;
  schema.Count(prefix + "transmit.request_cycles", transmit.request_cycles, 0, kMostCycles);
  schema.Count(prefix + "transmit.packet_cycles", transmit.packet_cycles, 0, kMostCycles);
  schema.Count(prefix + "transmit.read_cycles", transmit.read_cycles, 0, kMostCycles);
  schema.Count(prefix + "transmit.latency_cycles", transmit.latency_cycles, 0, kMostCycles);
  schema.Size(prefix + "transmit.buffer", transmit.buffer, 1, 16 << 20);
  schema.Size(prefix + "transmit.turn", transmit.turn, 0, 1 << 20);

  schema.Count(prefix + "pacer.rate_table", profile.pacer.rate_table, 0, UINT16_MAX);
  schema.Count(prefix + "pacer.max_groups", profile.pacer.max_groups, 0, 4096);
  schema.Flag(prefix + "pacer.charges_cycles", profile.pacer.charges_cycles);

  Profile::Receive& receive = profile.receive;
  schema.Count(prefix + "receive.packet_cycles", receive.packet_cycles, 0, kMostCycles);
  schema.Count(prefix + "receive.latency_cycles", receive.latency_cycles, 0, kMostCycles);
  schema.Size(prefix + "receive.buffer", receive.buffer, 16 << 10, 1 << 30);

  Profile::Completions& completions = profile.completions;
  schema.Count(prefix + "completions.latency_cycles", completions.latency_cycles, 0, kMostCycles);
  schema.Duration(prefix + "completions.moderation_period", completions.moderation_period, 0s, 1s);
  schema.Count(prefix + "completions.moderation_count", completions.moderation_count, 1, 1 << 16);
}

void BindChannel(Schema& schema, const std::string& prefix, ChannelSettings& channel) {
  schema.Count(prefix + "window", channel.window, 1, 1 << 15);
  schema.Count(prefix + "interleave", channel.interleave, 1, 64);
  schema.Count(prefix + "reorder_tolerance", channel.reorder_tolerance, 0, 1 << 15);
  schema.Duration(prefix + "min_timeout", channel.min_timeout, 1us, 1s);
  schema.Duration(prefix + "give_up_after", channel.give_up_after, 1us, 3600s);
}

void BindCache(Schema& schema, const std::string& prefix, Profile::Cache& cache) {
  schema.Count(prefix + "entries", cache.entries, 0, 1 << 24);
  schema.Count(prefix + "outstanding_misses", cache.outstanding_misses, 1, 1024);
}

}  // namespace

void BindProfile(Schema& schema, const std::string& prefix, Profile& profile) {
  schema.Hertz(prefix + "clock", profile.clock_hertz, 1'000'000, 10'000'000'000);
  schema.CountAmong(prefix + "mtu", profile.mtu, {256, 512, 1024, 2048, 4096});
  schema.Count(prefix + "ack_every", profile.ack_every, 1, 4096);
  schema.Choice(prefix + "recovery", profile.recovery, kRecoveryNames);
  schema.Count(prefix + "reorder_tolerance", profile.reorder_tolerance, 0, 1024);
  BindLimits(schema, prefix, profile.limits);
  schema.Count(prefix + "identity.vendor_id", profile.identity.vendor_id, 0, 0xffffff);
  schema.Count(prefix + "identity.part_id", profile.identity.part_id, 0, 0xffff);
  schema.Choice(prefix + "identity.interface", profile.identity.interface, kInterfaceNames);
  schema.Flag(prefix + "identity.mlx5dv", profile.identity.mlx5dv);
  schema.Flag(prefix + "features.resize_cq", profile.features.resize_cq);
  schema.Flag(prefix + "features.last_wqe_event", profile.features.last_wqe_event);
  BindHost(schema, prefix + "host.", profile.host);
  BindPcie(schema, prefix + "pcie.", profile.pcie);
  BindPipelines(schema, prefix, profile);
  BindChannel(schema, prefix + "channel.", profile.channel);
  BindCache(schema, prefix + "context_cache.", profile.context_cache);
  schema.Count(prefix + "context_cache.fill_cycles", profile.context_fill_cycles, 0, kMostCycles);
  BindCache(schema, prefix + "translation_cache.", profile.translation_cache);
}

}  // namespace fauxnic
