#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/packet.h"
#include "transport/connection.h"
#include "transport/flow.h"
#include "transport/message_assembler.h"
#include "transport/verdict.h"
#include "transport/work.h"

namespace fauxnic {

// The receiving half of a queue pair: it executes requests and completes receives.
class Responder : protected SyncListener {
 public:
  static std::unique_ptr<Responder> Create(const TransportContext& context, ReceiveWork& receives);

  virtual void OnRequest(PacketPtr packet) = 0;

  // The flow of its read responses, if its service has any.
  virtual Flow* replies() { return nullptr; }

  virtual void AddTo(Footprint& footprint) const { footprint.Add(this); }

  uint32_t expected_psn() const { return expected_psn_; }

 protected:
  // What the program learns of a packet, once memory has caught up with it.
  struct Outcome {
    Verdict verdict = Verdict::kAccepted;
    std::optional<Arrival> arrival = std::nullopt;
  };

  Responder(const TransportContext& context, ReceiveWork& receives)
      : context_(context),
        receives_(receives),
        assembler_(context_, receives),
        expected_psn_(context.connection.first_receive_psn) {}

  // Completes the outcome's receive. If it is a failure, returns the alarm that is left to raise.
  std::optional<ResponderAlarm> Report(const Outcome& outcome);

  // The outcome of a packet that ends the connection.
  Outcome Refuse(Verdict verdict);

  TransportContext context_;
  ReceiveWork& receives_;
  MessageAssembler assembler_;
  uint32_t expected_psn_;
  bool refusing_ = false;  // A failure is on its way; nothing more is executed.
};

}  // namespace fauxnic
