#include "verbs_shim/driver/efa/work_rings.h"

#include <array>
#include <atomic>
#include <span>

namespace fauxnic::driver::efa {
namespace {

using abi::efa::Opcode;
using abi::efa::SendEntry;
using abi::efa::Status;

// The fence keeps the compiler from reading the program's memory again in place of the copy.
template <typename Entry>
Entry CopyOf(const Entry& shared) {
  const Entry copy = shared;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return copy;
}

// Null if it is sound.
const char* DefectOf(const SendEntry& entry) {
  constexpr uint8_t kWhole = SendEntry::kFirst | SendEntry::kLast | SendEntry::kSignalled;
  if (entry.opcode() > Opcode::kWrite) return "EFA has no such operation";
  if ((entry.control & (SendEntry::kIsHeader | SendEntry::kExtended)) != SendEntry::kIsHeader ||
      (entry.framing & kWhole) != kWhole) {
    return "its entry lacks a flag that each must have, or has one that none may";
  }
  if (entry.is_inline()) {
    const bool fits = entry.opcode() == Opcode::kSend && entry.size <= abi::efa::kMaxInline;
    return fits ? nullptr : "inline data is only for sends, of at most 32 bytes";
  }
  if (entry.first_local() + entry.size > entry.buffers.size()) return "it has too many buffers";
  if (entry.opcode() == Opcode::kSend) return nullptr;
  if (entry.buffers[0].length != (entry.size > 0 ? entry.buffers[1].length : 0)) {
    return "its local and remote lengths differ";
  }
  const bool has_immediate = (entry.control & SendEntry::kHasImmediate) != 0;
  return entry.opcode() == Opcode::kRead && has_immediate ? "a read has no immediate" : nullptr;
}

void ReadOperation(const SendEntry& entry, SendRequest& request) {
  constexpr std::array kOperations = {Operation::kSend, Operation::kRead, Operation::kWrite};
  request.operation = kOperations[static_cast<size_t>(entry.opcode())];
  if ((entry.control & SendEntry::kHasImmediate) != 0) request.immediate = entry.immediate;
  if (entry.is_inline()) {
    const auto data = std::as_bytes(std::span(entry.buffers)).first(entry.size);
    request.inline_data.assign(data.begin(), data.end());
    request.length = data.size();
    return;
  }
  for (const abi::efa::Buffer& buffer :
       std::span(entry.buffers).subspan(entry.first_local(), entry.size)) {
    request.segments.push_back({buffer.address, buffer.length, buffer.key & abi::efa::kKeyMask});
    request.length += buffer.length;
  }
  if (entry.opcode() == Opcode::kSend) return;
  request.remote_address = entry.buffers[0].address;
  request.remote_key = entry.buffers[0].key;
}

}  // namespace

Outstanding::Request Outstanding::Take(uint64_t position) {
  const auto node = requests_.extract(position);
  return node ? node.mapped() : Request{};
}

void SendEntries::SetMode(PostingMode mode) {
  memory_.page().sends.mode.store(static_cast<abi::RingMode>(mode));
  memory_.page().receives.mode.store(static_cast<abi::RingMode>(mode));
}

void SendEntries::Read(uint64_t position, SendRequest& request) {
  const SendEntry entry = CopyOf(memory_.send(position - first_));
  const abi::SendEntry& note = memory_.send_note(entry.request);
  read_ = position + 1;
  request.id = note.id;
  request.tag = note.tag;
  request.operation = Operation::kSend;
  request.signalled = true;
  request.immediate.reset();
  request.segments.clear();
  request.inline_data.clear();
  request.length = 0;
  request.datagram = {.route = {}, .qp = entry.remote_qp, .queue_key = entry.queue_key};

  Outstanding::Request& kept = outstanding_[position] = {.number = entry.request};
  request.defect = DefectOf(entry);
  if (request.defect == nullptr) {
    ReadOperation(entry, request);
    if (const IpAddress* const gid = outstanding_.addresses().GidOf(entry.address_handle)) {
      request.datagram.route.destination = *gid;
    } else {
      request.defect = "its address handle is destroyed, or is of another protection domain";
      kept.defect = Status::kInvalidAddressHandle;
    }
  }
  request.malformed = request.defect != nullptr;
}

void SendEntries::BeforeLanding(uint64_t position, const SendRequest& read) {
  if (!fingerprint_of_) return;
  memory_.send_note(outstanding_[position].number).witness.before_landing = fingerprint_of_(read);
}

void SendEntries::OnRetired(uint64_t position, const SendRequest& request) {
  if (!fingerprint_of_) return;
  if (request.operation == Operation::kRead) {
    memory_.send_note(outstanding_[position].number).witness.after_landing =
        fingerprint_of_(request);
  }
  // It means that all the earlier ones are done.
  std::atomic<uint64_t>& retired = memory_.page().sends.retired;
  if (++retired_ == read_) {
    retired.store(read_, std::memory_order_release);
  } else if (position == retired.load(std::memory_order_relaxed)) {
    retired.store(position + 1, std::memory_order_release);
  }
}

void SendEntries::Rewind() {
  first_ = retired_ = read_;
  outstanding_.Clear();
}

void ReceiveEntries::Read(uint64_t position, ReceiveRequest& request) {
  using abi::efa::ReceiveEntry;
  request.segments.clear();
  request.length = 0;
  request.malformed = false;
  for (bool last = false; !last && !request.malformed;) {
    const ReceiveEntry entry = CopyOf(memory_.receive(next_entry_++));
    const bool first = request.segments.empty();
    if (first) {
      request.id = memory_.receive_id(entry.request);
      outstanding_[position] = {.number = entry.request};
    }
    request.segments.push_back(
        {entry.address, entry.length, entry.key_and_flags & abi::efa::kKeyMask});
    request.length += entry.length;
    last = (entry.key_and_flags & ReceiveEntry::kLast) != 0;
    request.malformed = first != ((entry.key_and_flags & ReceiveEntry::kFirst) != 0) ||
                        (!last && request.segments.size() >= capacities_.max_recv_sge);
  }
}

void ReceiveEntries::Rewind() {
  next_entry_ = 0;
  outstanding_.Clear();
}

}  // namespace fauxnic::driver::efa
