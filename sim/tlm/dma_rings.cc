#include "sim/tlm/dma_rings.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "fauxnic/device.h"

namespace fauxnic::systemc {
namespace {

namespace send_flag = device::send_flag;

static_assert(static_cast<int>(device::Opcode::kFetchAdd) ==
              static_cast<int>(Operation::kFetchAdd));

template <typename Entry>
std::array<Transfer, 1> TransferOf(const RingPlace& place, uint64_t position, Entry& entry) {
  return {Transfer{.address = place.SlotAt<Entry>(position),
                   .bytes = std::as_writable_bytes(std::span(&entry, 1))}};
}

// A failed read may have delivered anything, so it leaves a blank entry.
template <typename Entry>
bool Fetch(const RingPlace& place, uint64_t position, Entry& entry) {
  if (place.memory.Read(TransferOf(place, position, entry)) == 1) return true;
  entry = {};
  return false;
}

template <typename Entry, typename Request>
bool ReadSegments(const Entry& entry, const Profile::Limits& limits, Request& request) {
  if (entry.size > entry.segments.size() || entry.size > limits.max_sge) return false;
  for (const device::Segment& segment : std::span(entry.segments).first(entry.size)) {
    request.segments.push_back({segment.address, segment.length, segment.key});
    request.length += segment.length;
  }
  return true;
}

bool ReadData(const device::SendEntry& entry, const Profile::Limits& limits, SendRequest& request) {
  if ((entry.flags & send_flag::kInline) == 0) return ReadSegments(entry, limits, request);
  const auto room = std::as_bytes(std::span(entry.segments));
  if (entry.size > room.size() || entry.size > limits.max_inline_data) return false;
  request.inline_data.assign(room.begin(), room.begin() + entry.size);
  request.length = entry.size;
  return !Fetches(request.operation);
}

bool IsOfThisVersion(const device::SendEntry& entry) {
  return entry.opcode <= device::Opcode::kFetchAdd && entry.flags < send_flag::kInline << 1 &&
         std::ranges::all_of(entry.reserved, [](uint32_t word) { return word == 0; });
}

}  // namespace

void DmaSendRing::Read(uint64_t position, SendRequest& request) {
  device::SendEntry entry;
  const bool known = Fetch(place(), position, entry) && IsOfThisVersion(entry);
  request = {};
  request.id = entry.id;
  if (known) request.operation = static_cast<Operation>(entry.opcode);
  request.signalled = (entry.flags & send_flag::kSignalled) != 0;
  request.fenced = (entry.flags & send_flag::kFenced) != 0;
  if ((entry.flags & send_flag::kImmediate) != 0) request.immediate = entry.immediate;
  request.remote_address = entry.remote_address;
  request.remote_key = entry.remote_key;
  request.swap_or_add = entry.swap_or_add;
  request.compare = entry.compare;
  request.malformed = !known || !ReadData(entry, limits(), request);
}

void DmaReceiveRing::Read(uint64_t position, ReceiveRequest& request) {
  device::ReceiveEntry entry;
  const bool known = Fetch(place(), position, entry) && entry.reserved == 0;
  request = {};
  request.id = entry.id;
  request.malformed = !known || !ReadSegments(entry, limits(), request);
}

bool DmaCompletionRing::Write(Time /*now*/, const Completion& completion) {
  namespace flag = device::completion_flag;
  if (produced_ - consumed_ >= place_.depth) return false;
  const Arrival& detail = completion.detail;
  device::CompletionEntry entry = {
      .id = completion.id,
      .qp = completion.qp,
      .length = detail.length,
      .immediate = static_cast<uint32_t>(detail.immediate.value_or(0)),
      .status = static_cast<uint8_t>(detail.status),
      .opcode = static_cast<device::Opcode>(detail.operation),
      .flags = static_cast<uint8_t>((completion.receive ? flag::kReceive : 0) |
                                    (detail.immediate ? flag::kImmediate : 0)),
      .sends_done = static_cast<uint32_t>(completion.position),
      .count = produced_ + 1};
  if (place_.memory.Write(TransferOf(place_, produced_, entry)) == 0) return false;
  ++produced_;
  return true;
}

bool DmaCompletionRing::Consume(uint32_t count) {
  if (count - consumed_ > produced_ - consumed_) return false;
  consumed_ = count;
  return true;
}

}  // namespace fauxnic::systemc
