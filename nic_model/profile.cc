#include "nic_model/profile.h"

#include <array>
#include <string_view>

#include "core/assignments.h"
#include "core/schema.h"
#include "core/status_macros.h"

namespace fauxnic {
namespace {

struct ProfileFile {
  std::string_view name;
  std::string_view text;
};

constexpr auto kProfileFiles = std::to_array<ProfileFile>({
#include "built_in_profiles.inc"
});

void BindFixedSettings(Schema& schema, Profile& profile) {
  constexpr Rate kSlowest = Rate::BitsPerSecond(1'000'000);
  constexpr Rate kFastest = Rate::Gbps(10'000);
  schema.Bandwidth("port_rate", profile.port_rate, kSlowest, kFastest);
  schema.Count("identity.vendor_id", profile.identity.vendor_id, 0, 0xffffff);
  schema.Count("identity.part_id", profile.identity.part_id, 0, 0xffff);

  Profile::Timing& timing = profile.timing;
  schema.Duration("timing.doorbell", timing.doorbell, 0s, 1ms);
  schema.Duration("timing.packet_interval", timing.packet_interval, 0s, 1ms);
  schema.Duration("timing.transmit", timing.transmit, 0s, 1ms);
  schema.Size("timing.transmit_buffer", timing.transmit_buffer, 1, 1 << 24);
  schema.Duration("timing.receive", timing.receive, 0s, 1ms);
  schema.Bandwidth("timing.dma_rate", timing.dma_rate, kSlowest, kFastest);
  schema.Duration("timing.dma_read", timing.dma_read, 0s, 1ms);
  schema.Duration("timing.dma_write", timing.dma_write, 0s, 1ms);
  schema.Duration("timing.completion", timing.completion, 0s, 1ms);
}

}  // namespace

void BindProfileOverrides(Schema& schema, const std::string& prefix, Profile& profile) {
  schema.CountAmong(prefix + "mtu", profile.mtu, {256, 512, 1024, 2048, 4096});
  schema.Count(prefix + "ack_every", profile.ack_every, 1, 4096);

  Profile::Limits& limits = profile.limits;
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
}

std::vector<std::string> BuiltInProfileNames() {
  std::vector<std::string> names;
  names.reserve(kProfileFiles.size());
  for (const ProfileFile& file : kProfileFiles) names.emplace_back(file.name);
  return names;
}

absl::StatusOr<Profile> BuiltInProfile(const std::string& name) {
  for (const ProfileFile& file : kProfileFiles) {
    if (file.name != name) continue;
    Profile profile;
    profile.name = name;
    Schema schema;
    BindProfileOverrides(schema, "", profile);
    BindFixedSettings(schema, profile);
    FAUXNIC_ASSIGN_OR_RETURN(const auto assignments, ParseToml(file.text, name + ".toml"));
    FAUXNIC_RETURN_IF_ERROR(schema.Apply(assignments));
    return profile;
  }
  return absl::NotFoundError("no profile is named \"" + name + "\"");
}

}  // namespace fauxnic
