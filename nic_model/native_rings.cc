#include "nic_model/native_rings.h"

#include <atomic>
#include <cstring>
#include <span>

#include "nic_model/nic.h"
#include "transport/psn.h"

namespace fauxnic {
namespace {

static_assert(static_cast<int>(abi::RingMode::kFlushing) ==
              static_cast<int>(PostingMode::kFlushing));
static_assert(static_cast<int>(abi::SendOpcode::kInvalidate) ==
              static_cast<int>(Operation::kInvalidate));

// The fence keeps the compiler from reading the host's memory again in place of the copy.
template <typename T>
T Snapshot(const std::byte* shared) {
  T copy;
  std::memcpy(&copy, shared, sizeof(T));
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return copy;
}

// Returns their total length.
uint64_t ReadSegments(const std::byte* data, size_t count, std::vector<Segment>& segments) {
  uint64_t length = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto segment = Snapshot<abi::DataSegment>(data + (i * sizeof(abi::DataSegment)));
    segments.push_back({segment.address, segment.length, segment.key});
    length += segment.length;
  }
  return length;
}

bool ReadDatagramTarget(const abi::DatagramAddress& address,
                        const NativeSendRing::DatagramSource& source, DatagramTarget& target) {
  const abi::AddressVector& vector = address.vector;
  target = {.route = {.source = GidOf(source.host, vector.gid_index),
                      .destination = {vector.destination},
                      .flow_label = vector.flow_label,
                      .traffic_class = vector.traffic_class,
                      .hop_limit = vector.hop_limit},
            .qp = address.qp & kMask24,
            .queue_key = address.queue_key};
  return vector.domain == source.domain && vector.gid_index < kGidCount &&
         target.route.source.is_ipv4() == target.route.destination.is_ipv4();
}

size_t SendStrideOf(const WorkRingShape& shape) {
  return abi::SendStride(shape.max_segments, shape.max_inline);
}

uint8_t FlagsOf(const Completion& completion) {
  namespace flag = abi::completion_flag;
  return (completion.receive ? flag::kReceive : 0) |
         (completion.detail.immediate ? flag::kImmediate : 0) |
         (completion.datagram ? flag::kDatagram : 0) |
         (completion.detail.over_ipv4 ? flag::kOverIpv4 : 0) |
         (completion.detail.invalidated_key != 0 ? flag::kInvalidated : 0);
}

}  // namespace

size_t NativeSendRing::SizeFor(const WorkRingShape& shape) {
  return abi::WorkRing::SizeFor(shape.depth, SendStrideOf(shape));
}

NativeSendRing::NativeSendRing(std::byte* memory, const WorkRingShape& shape,
                               std::optional<DatagramSource> datagram_source)
    : ring_(memory, shape.depth, SendStrideOf(shape)),
      shape_(shape),
      datagram_source_(datagram_source) {}

void NativeSendRing::SetMode(PostingMode mode) {
  ring_.header().mode.store(static_cast<abi::RingMode>(mode));
}

void NativeSendRing::Read(uint64_t position, SendRequest& request) {
  const std::byte* const slot = ring_.slot(position);
  const auto entry = Snapshot<abi::SendEntry>(slot);
  const auto has = [&](uint8_t flag) { return (entry.flags & flag) != 0; };
  const bool known = entry.opcode <= abi::SendOpcode::kInvalidate;

  request.id = entry.id;
  request.tag = entry.tag;
  request.operation = known ? static_cast<Operation>(entry.opcode) : Operation::kSend;
  request.signalled = has(abi::send_flag::kSignalled);
  request.solicited = has(abi::send_flag::kSolicited);
  request.fenced = has(abi::send_flag::kFenced);
  request.immediate.reset();
  if (has(abi::send_flag::kImmediate)) request.immediate = entry.immediate;
  request.invalidates = has(abi::send_flag::kInvalidate) && !request.immediate;

  bool addressed = true;
  if (datagram_source_) {
    addressed = ReadDatagramTarget(entry.datagram, *datagram_source_, request.datagram);
  } else if (IsLocal(request.operation)) {
    request.remote_key = entry.window.key;
    request.binding = {.address = entry.window.address,
                       .length = entry.window.length,
                       .region_key = entry.window.region_key,
                       .rights = entry.window.rights,
                       .zero_based = entry.window.zero_based != 0};
  } else {
    request.remote_address = entry.remote.address;
    request.remote_key = entry.remote.key;
    request.remote_srq = entry.remote.srq & kMask24;
    request.swap_or_add = entry.remote.swap_or_add;
    request.compare = entry.remote.compare;
  }
  request.malformed = !ReadData(entry, slot + sizeof(entry), request) || !known || !addressed;
}

std::span<const std::byte> NativeSendRing::EnclosureOf(uint64_t position, uint64_t length) const {
  const auto& lone =
      *reinterpret_cast<const abi::LoneSegment*>(ring_.slot(position) + sizeof(abi::SendEntry));
  if (length > abi::kMaxEnclosure || lone.enclosed.load(std::memory_order_acquire) == 0) return {};
  return std::span(lone.enclosure).first(length);
}

void NativeSendRing::BeforeLanding(uint64_t position, const SendRequest& read) {
  if (!fingerprint_of_) return;
  auto& entry = *reinterpret_cast<abi::SendEntry*>(ring_.slot(position));
  entry.witness.before_landing = fingerprint_of_(read);
}

void NativeSendRing::OnRetired(uint64_t position, const SendRequest& request) {
  if (!fingerprint_of_) return;
  auto& entry = *reinterpret_cast<abi::SendEntry*>(ring_.slot(position));
  if (request.operation == Operation::kRead) entry.witness.after_landing = fingerprint_of_(request);
  ring_.header().retired.store(position + 1, std::memory_order_release);
}

bool NativeSendRing::ReadData(const abi::SendEntry& entry, const std::byte* data,
                              SendRequest& request) const {
  request.segments.clear();
  request.inline_data.clear();
  request.length = 0;
  if (IsLocal(request.operation)) return true;
  if ((entry.flags & abi::send_flag::kInline) == 0) {
    if (entry.size > shape_.max_segments) return false;
    request.length = ReadSegments(data, entry.size, request.segments);
  } else if (request.operation == Operation::kAtomicWrite) {
    const auto word = std::as_bytes(std::span(&entry.remote.swap_or_add, 1));
    request.inline_data.assign(word.begin(), word.end());
    request.length = word.size();
  } else {
    if (entry.size > shape_.max_inline || Fetches(request.operation)) return false;
    request.inline_data.assign(data, data + entry.size);
    request.length = entry.size;
  }
  return true;
}

size_t NativeReceiveRing::SizeFor(const WorkRingShape& shape) {
  return abi::WorkRing::SizeFor(shape.depth, abi::ReceiveStride(shape.max_segments));
}

NativeReceiveRing::NativeReceiveRing(std::byte* memory, const WorkRingShape& shape)
    : ring_(memory, shape.depth, abi::ReceiveStride(shape.max_segments)), shape_(shape) {}

// Sequentially consistent, like `produced`: either the NIC's flush sees a racing post, or the post
// sees that it must ring.
void NativeReceiveRing::SetMode(PostingMode mode) {
  ring_.header().mode.store(static_cast<abi::RingMode>(mode));
}

void NativeReceiveRing::Read(uint64_t position, ReceiveRequest& request) {
  const std::byte* const slot = ring_.slot(position);
  const auto entry = Snapshot<abi::ReceiveEntry>(slot);
  request.id = entry.id;
  request.malformed = entry.size > shape_.max_segments;
  request.segments.clear();
  request.length =
      ReadSegments(slot + sizeof(entry), request.malformed ? 0 : entry.size, request.segments);
}

size_t NativeCompletionRing::SizeFor(uint32_t depth) {
  return abi::CompletionRing::SizeFor(depth, sizeof(abi::CompletionEntry));
}

NativeCompletionRing::NativeCompletionRing(std::byte* memory, uint32_t depth, bool& written)
    : SharedCompletionRing(memory, written), ring_(memory, depth, sizeof(abi::CompletionEntry)) {}

bool NativeCompletionRing::Write(Time now, const Completion& completion) {
  if (!HasRoom(ring_.depth())) return false;
  const Arrival& detail = completion.detail;
  *reinterpret_cast<abi::CompletionEntry*>(ring_.slot(produced())) = {
      .id = completion.id,
      .queue = completion.queue,
      .position = completion.position,
      .visible_at_ps = now.count(),
      .length = detail.length,
      .immediate = static_cast<uint32_t>(detail.immediate.value_or(detail.invalidated_key)),
      .qp = completion.qp,
      .source_qp = detail.source_qp,
      .status = static_cast<uint8_t>(detail.status),
      .opcode = static_cast<abi::SendOpcode>(detail.operation),
      .flags = FlagsOf(completion),
      .vendor_error = completion.vendor_error};
  Publish();
  return true;
}

bool NativeCompletionRing::MoveTo(std::byte* memory, uint32_t depth) {
  const uint64_t consumed = ring_.header().consumed.load();
  if (produced() - consumed > std::min(depth, ring_.depth())) return false;
  const abi::CompletionRing moved(memory, depth, sizeof(abi::CompletionEntry));
  for (uint64_t position = consumed; position != produced(); ++position) {
    std::memcpy(moved.slot(position), ring_.slot(position), sizeof(abi::CompletionEntry));
  }
  MoveHeader(moved.header(), consumed);
  ring_ = moved;
  return true;
}

}  // namespace fauxnic
