#include "core/packet.h"

#include <algorithm>
#include <cassert>

namespace fauxnic {

// Every holder of a packet has a call of this, and few of them are ever made.
[[gnu::noinline]] void ReturnToPool::operator()(Packet* packet) const {
  if (packet->payload != nullptr) packet->pool->free_buffers_.push_back(packet->payload);
  if (Telemetry* const telemetry = packet->telemetry()) (*this)(telemetry);
  packet->pool->free_packets_.push_back(packet);
}

void ReturnToPool::operator()(Telemetry* telemetry) const {
  telemetry->pool->free_telemetry_.push_back(telemetry);
}

TelemetryPtr Packet::DetachTelemetry() {
  TelemetryPtr detached(telemetry());
  telemetry_number = 0;
  collects_telemetry = false;
  return detached;
}

PacketPtr PacketPool::New() {
  if (free_packets_.empty()) [[unlikely]] {
    for (Packet& fresh : *blocks_.emplace_back(std::make_unique<Block>())) {
      free_packets_.push_back(&fresh);
    }
  }
  PacketPtr packet(free_packets_.back());
  free_packets_.pop_back();
  *packet = blank_;
  return packet;
}

PacketPtr PacketPool::Clone(const Packet& original) {
  PacketPtr copy = New();
  *copy = original;
  copy->pool = this;
  copy->payload = nullptr;
  if (original.payload != nullptr) SetPayload(*copy, original.bytes());
  if (const Telemetry* const telemetry = original.telemetry()) {
    copy->AttachTelemetry(NewTelemetry(telemetry->room));
    copy->telemetry()->hops = telemetry->hops;
    copy->telemetry()->count = telemetry->count;
  }
  return copy;
}

TelemetryPtr PacketPool::NewTelemetry(uint32_t room) {
  if (free_telemetry_.empty()) {
    const auto number = static_cast<uint32_t>(telemetry_.size() + 1);
    telemetry_.push_back(std::make_unique<Telemetry>(Telemetry{.pool = this, .number = number}));
    free_telemetry_.push_back(telemetry_.back().get());
  }
  TelemetryPtr telemetry(free_telemetry_.back());
  free_telemetry_.pop_back();
  telemetry->room = static_cast<uint8_t>(room);
  telemetry->count = 0;
  return telemetry;
}

// They are given out in the order of their addresses, so that a run's payloads lie end to end.
[[gnu::cold, gnu::noinline]] void PacketPool::AddBuffers() {
  BufferBlock& block = *buffers_.emplace_back(std::make_unique<BufferBlock>());
  for (size_t i = block.size(); i-- > 0;) free_buffers_.push_back(block[i].bytes.data());
}

std::span<std::byte> PacketPool::AttachPayload(Packet& packet) {
  assert(packet.payload_size <= kMaxPayload);
  if (packet.payload != nullptr) return packet.bytes();
  if (free_buffers_.empty()) AddBuffers();
  packet.payload = free_buffers_.back();
  free_buffers_.pop_back();
  return packet.bytes();
}

void PacketPool::SetPayload(Packet& packet, std::span<const std::byte> bytes) {
  packet.payload_size = static_cast<uint32_t>(bytes.size());
  std::ranges::copy(bytes, AttachPayload(packet).begin());
}

}  // namespace fauxnic
