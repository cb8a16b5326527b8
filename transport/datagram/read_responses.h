#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "core/fifo.h"
#include "transport/datagram/channel_receiver.h"
#include "transport/flow.h"
#include "transport/memory_port.h"
#include "transport/syndrome.h"

namespace fauxnic::datagram {

// What one target owes to the reads of one host, as a flow for the pacer. It keeps nothing that has
// left: the reader asks again for a packet that is lost.
class ReadResponses : public Flow {
 public:
  ReadResponses(ChannelReceiver& channel, MemoryPort& memory)
      : channel_(channel), memory_(memory) {}
  ~ReadResponses() override {
    while (!staged_.empty()) owed_.Push(staged_.Pop());
    while (!owed_.empty()) channel_.Refuse(owed_.Pop().first, syndrome::kNoSuchQueue);
  }
  ReadResponses(const ReadResponses&) = delete;
  ReadResponses& operator=(const ReadResponses&) = delete;

  void Add(const Ticket& ticket, const Segment& source) {
    const uint32_t mtu = channel_.context().mtu;
    for (uint32_t i = 0, done = 0; i < ticket.psns; ++i) {
      const uint32_t length = std::min(mtu, source.length - done);
      owed_.Push({ticket.At(i), {source.address + done, length, source.key}});
      done += length;
    }
    Wake();
  }

  PacketPtr NextPacket() final {
    while (!owed_.empty()) {
      const auto [ticket, source] = owed_.Pop();
      PacketPtr response = channel_.NewAnswer(PacketKind::kReadResponse, ticket);
      response->payload_size = static_cast<uint16_t>(source.length);
      if (memory_.Load({std::span(&source, 1), 0, Access::kRemoteRead}, *response)) {
        staged_.Push({ticket, source});
        return response;
      }
      channel_.Refuse(ticket, syndrome::kRemoteAccessError);
    }
    return nullptr;
  }

  void OnDeparture(const Packet& /*packet*/) final { channel_.OnResponded(staged_.Pop().first); }

  void OnLoadFault(const Packet& /*packet*/) final {
    channel_.Refuse(staged_.Pop().first, syndrome::kRemoteOperationError);
    while (!staged_.empty()) owed_.Push(staged_.Pop());
    Wake();
  }

 protected:
  // Tells the pacer that there are packets again.
  virtual void Wake() = 0;

 private:
  ChannelReceiver& channel_;
  MemoryPort& memory_;
  Fifo<std::pair<Ticket, Segment>> owed_;
  Fifo<std::pair<Ticket, Segment>> staged_;
};

}  // namespace fauxnic::datagram
