#pragma once

#include <cstdint>

#include "nic_model/abi/verbs.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/preload/context.h"

// Tells the user, and the program's log, why a call has failed.
namespace fauxnic::urma {

// Some calls have no context. They are explained if the fabric that was last heard from wants that.
void NoteScrutiny(const channel::Scrutiny& scrutiny);

// With the thread's latest cause. It returns `error`, and sets errno to it.
int Fail(const char* call, abi::Verb verb, int error, const shim::Context* context = nullptr);

inline int FailForNull(const char* call, abi::Verb verb) {
  return Fail(call, verb, shim::Result(EINVAL, "an argument is null"));
}

}  // namespace fauxnic::urma
