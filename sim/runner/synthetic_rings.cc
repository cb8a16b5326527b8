#include "sim/runner/synthetic_rings.h"

#include <algorithm>

#include "core/random.h"

namespace fauxnic {
namespace {

// The working set is cut into buffers of one message each, on cache lines, and one is drawn.
uint64_t DrawAddress(const FlowSpec& spec, uint64_t salt, uint64_t position) {
  const uint64_t stride = std::max<uint64_t>(1, (spec.size + 63) / 64) * 64;
  if (spec.working_set < stride + spec.size) return kFlowMemoryAddress;
  const uint64_t buffers = ((spec.working_set - spec.size) / stride) + 1;
  return kFlowMemoryAddress + (Mix(salt, Mix(0, position)) % buffers * stride);
}

}  // namespace

Region RegionFor(const FlowSpec& spec, const ProtectionDomain& domain) {
  return {.domain = &domain,
          .address = kFlowMemoryAddress,
          .iova = kFlowMemoryAddress,
          .length = spec.working_set,
          .rights = kEveryRight,
          .page_size = spec.page_size};
}

uint32_t ReceiveDepthFor(uint64_t messages_at_once, const Profile& profile) {
  constexpr uint64_t kUsual = 512;
  return std::min<uint64_t>(std::max(kUsual, 2 * messages_at_once), profile.limits.max_qp_wr);
}

void SyntheticSendRing::Read(uint64_t position, SendRequest& request) {
  const bool last = position + 1 == spec_.count;
  request.id = position;
  request.operation = spec_.operation;
  request.signalled = last || (position + 1) % spec_.signal_every.value_or(spec_.batch) == 0;
  request.length = last ? spec_.last_size.value_or(spec_.size) : spec_.size;
  request.remote_address = DrawAddress(spec_, ~salt_, position);
  request.remote_key = remote_key_;
  request.segments.clear();
  request.inline_data.clear();
  if (request.length <= spec_.max_inline && !Fetches(spec_.operation)) {
    request.inline_data.resize(request.length);
  } else {
    request.segments.push_back(
        {DrawAddress(spec_, salt_, position), static_cast<uint32_t>(request.length), key_});
  }
}

void SyntheticReceiveRing::Read(uint64_t position, ReceiveRequest& request) {
  request.id = position;
  request.length = spec_.size;
  request.segments.assign(
      {{DrawAddress(spec_, salt_, position), static_cast<uint32_t>(spec_.size), key_}});
}

}  // namespace fauxnic
