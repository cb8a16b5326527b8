#pragma once

#include <cstdint>
#include <utility>

#include "nic_model/contexts.h"
#include "nic_model/jetty/account.h"
#include "nic_model/pacing/paced_flow.h"
#include "nic_model/transmitter.h"

namespace fauxnic {

struct Enrolment {
  Transmitter& transmitter;
  Account& account;
  Contexts contexts;
  uint8_t priority;
};

// One of the transport's flows, which the pacer knows for as long as it lasts.
template <typename Base>
class Enrolled final : public Base {
 public:
  template <typename... Arguments>
  explicit Enrolled(const Enrolment& enrolment, Arguments&&... arguments)
      : Base(std::forward<Arguments>(arguments)...), transmitter_(enrolment.transmitter) {
    paced_.qp = enrolment.account.id();
    paced_.contexts = enrolment.contexts;
    paced_.counters = &enrolment.account.counters;
    transmitter_.Enrol(paced_, this, enrolment.priority);
  }
  ~Enrolled() override { Withdraw(); }
  Enrolled(const Enrolled&) = delete;
  Enrolled& operator=(const Enrolled&) = delete;

  // Either may be null.
  void Repace(Pace* pace, Group* group) { transmitter_.Repace(paced_, pace, group); }
  // It discards the packets that haven't left, and takes no more.
  void Withdraw() { transmitter_.Withdraw(paced_); }

 private:
  void Wake() override { transmitter_.Wake(paced_); }

  Transmitter& transmitter_;
  PacedFlow paced_;
};

}  // namespace fauxnic
