#include "verbs_shim/driver/efa/completion_ring.h"

#include <atomic>
#include <cstring>
#include <optional>

#include "nic_model/nic.h"
#include "verbs_shim/driver/efa/work_rings.h"

namespace fauxnic::driver::efa {
namespace {

using abi::efa::CompletionEntry;
using abi::efa::Status;

Status StatusOf(const Arrival& outcome) {
  switch (outcome.failure) {
    case Failure::kNoSuchQueue:
    case Failure::kWrongQueueToken: return Status::kRemoteBadQp;
    case Failure::kUnknownPeer: return Status::kRemoteUnknownPeer;
    case Failure::kNeverAnswered: return Status::kUnreachable;
    default: break;
  }
  switch (outcome.status) {
    case WorkStatus::kSuccess: return Status::kOk;
    case WorkStatus::kFlushed: return Status::kFlushed;
    case WorkStatus::kLocalOperation: return Status::kUnsupportedOperation;
    case WorkStatus::kLocalProtection: return Status::kInvalidLocalKey;
    case WorkStatus::kLocalLength: return Status::kBadLength;
    case WorkStatus::kRemoteAccess: return Status::kRemoteBadAddress;
    case WorkStatus::kRemoteOperation:
    case WorkStatus::kRemoteAborted: return Status::kRemoteAbort;
    case WorkStatus::kRnrRetriesExceeded: return Status::kRemoteNotReady;
    case WorkStatus::kRemoteInvalidRequest: return Status::kRemoteBadLength;
    case WorkStatus::kBadResponse: return Status::kRemoteBadStatus;
    case WorkStatus::kRetriesExceeded:
    case WorkStatus::kResponseTimeout: return Status::kUnresponsive;
    default: return Status::kInternalError;
  }
}

// A fault may give any code that the field can hold.
Status StatusOf(const Completion& completion, Status defect) {
  if (completion.vendor_error > 0 && completion.vendor_error <= UINT8_MAX) {
    return static_cast<Status>(completion.vendor_error);
  }
  const Status status = StatusOf(completion.detail);
  return status == Status::kUnsupportedOperation && defect != Status::kOk ? defect : status;
}

uint8_t FlagsOf(const Completion& completion) {
  using abi::efa::Opcode;
  const Operation operation = completion.detail.operation;
  const Opcode opcode = operation == Operation::kWrite  ? Opcode::kWrite
                        : operation == Operation::kRead ? Opcode::kRead
                                                        : Opcode::kSend;
  return (completion.receive ? CompletionEntry::kOfReceive : CompletionEntry::kOfSend) |
         (completion.detail.immediate ? CompletionEntry::kHasImmediate : 0) |
         (static_cast<int>(opcode) << CompletionEntry::kOpcodeShift);
}

void DescribeArrival(const Arrival& arrival, const AddressBook& addresses, bool shows_sources,
                     CompletionEntry& entry) {
  const std::optional<uint16_t> number = addresses.NumberOf(arrival.source_host);
  entry.length = static_cast<uint16_t>(arrival.length);
  entry.address_handle = number.value_or(abi::efa::kUnknownAddress);
  entry.source_qp = static_cast<uint16_t>(arrival.source_qp);
  entry.immediate = static_cast<uint32_t>(arrival.immediate.value_or(0));
  if (arrival.operation == Operation::kWrite) {
    const auto upper = static_cast<uint16_t>(arrival.length >> 16);
    std::memcpy(entry.source.data(), &upper, sizeof(upper));
  } else if (!number && shows_sources) {
    entry.source = GidOf(arrival.source_host, 0).bytes;
  }
}

}  // namespace

bool CompletionEntries::Write(Time /*now*/, const Completion& completion) {
  if (!HasRoom(shape_.depth)) return false;
  Outstanding& queue = Outstanding::Of(completion);
  const Outstanding::Request request = queue.Take(completion.position - 1);
  CompletionEntry entry{};
  entry.request = request.number;
  entry.status = StatusOf(completion, request.defect);
  entry.qp = static_cast<uint16_t>(completion.qp);
  if (completion.receive && entry.status == Status::kOk) {
    DescribeArrival(completion.detail, queue.addresses(), shape_.shows_sources != 0, entry);
  }

  // The phase hands the entry over, so it stays as it was until the rest is there.
  const uint8_t stale_phase = produced() / shape_.depth % 2;
  std::byte* const slot = entries_ + (produced() % shape_.depth * shape_.entry_size);
  entry.flags = FlagsOf(completion) | stale_phase;
  std::memcpy(slot, &entry, shape_.entry_size);
  std::atomic_ref(reinterpret_cast<CompletionEntry*>(slot)->flags)
      .store(entry.flags ^ CompletionEntry::kPhase, std::memory_order_release);
  Publish();
  return true;
}

}  // namespace fauxnic::driver::efa
