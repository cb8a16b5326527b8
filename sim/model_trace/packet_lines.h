#pragma once

#include <algorithm>
#include <cstdint>

#include "core/delay.h"
#include "core/observer.h"
#include "traces/model_event.h"
#include "transport/opcode.h"
#include "transport/syndrome.h"

// How a trace speaks of a packet.
namespace fauxnic {

inline trace::ModelEvent::PacketRole RoleOf(Opcode opcode, uint8_t code) {
  using enum trace::ModelEvent::PacketRole;
  if (opcode.kind == PacketKind::kAcknowledge) {
    if (syndrome::IsAck(code)) return kAck;
    if (syndrome::IsReceiverNotReady(code)) return kRnrNak;
    switch (code) {
      case syndrome::kSequenceError: return kSequenceNak;
      case syndrome::kInvalidRequest:
      case syndrome::kReceiveTooShort: return kInvalidNak;
      case syndrome::kRemoteAccessError:
      case syndrome::kWrongQueueToken: return kAccessNak;
      default: return kOperationNak;
    }
  }
  const bool response = opcode.is_response();
  if (opcode.first && opcode.last) return response ? kOnlyResponse : kOnly;
  if (opcode.first) return response ? kFirstResponse : kFirst;
  if (opcode.last) return response ? kLastResponse : kLast;
  return response ? kMiddleResponse : kMiddle;
}

inline Time TimeLeftIn(Stages stages, Time now) {
  return std::max(stages.back().until - now, Time::zero());
}

inline trace::ModelEvent LineAbout(const Packet& packet, trace::ModelEvent::Step step, Time takes) {
  return {.event = step,
          .packet = RoleOf(OpcodeOf(packet), packet.syndrome),
          .psn = packet.psn,
          .takes = takes};
}

inline trace::ModelEvent LineAbout(const event::PacketReceived& event, Time now) {
  const Opcode opcode = kOpcodesOfServices[event.opcode];
  return {
      .event = opcode.is_response() ? trace::ModelEvent::kAnswered : trace::ModelEvent::kArrived,
      .packet = RoleOf(opcode, event.syndrome),
      .psn = event.psn,
      .takes = TimeLeftIn(event.stages, now)};
}

}  // namespace fauxnic
