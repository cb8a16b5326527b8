#include "sim/tlm/initiators.h"

#include <algorithm>
#include <utility>

namespace fauxnic::systemc {
namespace {

// Bounds the memory that a stuck target can cost. Further frames are lost.
constexpr size_t kMaxWaitingFrames = 1 << 16;

// The delay that the target annotates is dropped: the profile already times the bus and the memory.
bool Transport(tlm::tlm_initiator_socket<>& socket, tlm::tlm_command command,
               const Transfer& transfer, sc_core::sc_time delay) {
  tlm::tlm_generic_payload payload;
  payload.set_command(command);
  payload.set_address(transfer.address);
  payload.set_data_ptr(reinterpret_cast<unsigned char*>(transfer.bytes.data()));
  payload.set_data_length(transfer.bytes.size());
  payload.set_streaming_width(transfer.bytes.size());
  socket->b_transport(payload, delay);
  return payload.is_response_ok();
}

}  // namespace

size_t DmaInitiator::Read(std::span<const Transfer> transfers) {
  return Copy(tlm::TLM_READ_COMMAND, transfers);
}

size_t DmaInitiator::Write(std::span<const Transfer> transfers) {
  return Copy(tlm::TLM_WRITE_COMMAND, transfers);
}

size_t DmaInitiator::Copy(tlm::tlm_command command, std::span<const Transfer> transfers) {
  if (gone_) return 0;
  thread_.AwaitKernel();
  size_t done = 0;
  while (done < transfers.size() && Transport(socket_, command, transfers[done], {})) ++done;
  return done;
}

FrameInitiator::FrameInitiator(const ModelThread& thread) : thread_(thread) {
  sc_core::sc_spawn([this] { Run(); }, "sender");
}

Time FrameInitiator::AwaitPlatform() {
  thread_.AwaitKernel();
  return KernelTime();
}

void FrameInitiator::Carry(std::vector<std::byte> frame, Time arrival) {
  if (frames_.size() >= kMaxWaitingFrames) return;
  frames_.Push({.bytes = std::move(frame), .arrival = arrival});
  queued_.notify();
}

// A frame that the target refuses is lost, as on a real cable.
void FrameInitiator::Run() {
  while (true) {
    while (frames_.empty()) sc_core::wait(queued_);
    Frame frame = frames_.Pop();
    Transport(socket_, tlm::TLM_WRITE_COMMAND, {.bytes = frame.bytes},
              ToSystemC(std::max(frame.arrival - KernelTime(), Time{})));
  }
}

}  // namespace fauxnic::systemc
