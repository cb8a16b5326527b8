#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/address.h"
#include "nic_model/abi/verbs.h"
#include "verbs_shim/channel/protocol.h"

// Tells the user why a call has failed.

namespace fauxnic::shim {

inline constexpr const char* kInjected = "an injected fault chose this call";

// Notes, for this thread, the cause of the failure that is on its way out. It must last that long.
void Because(const char* cause);
void BecauseOfCopy(const char* cause);
// Gives the latest, or null.
const char* TakeCause();

// For a library whose calls only stand for verbs: the name of the one that this thread is in.
void NameCall(const char* name);
std::string_view NameOfCall(abi::Verb verb);

// Counts a refusal, and returns its number among its like if it is to be explained, or else 0.
uint64_t CountRefusal(const channel::Scrutiny& scrutiny, abi::Verb verb, int error);
// Without a cause it gives the usual one for the error. It keeps errno.
void Explain(HostId host, abi::Verb verb, int error, const char* cause, uint64_t ordinal);

// Programs look for a failure's cause in the result or in errno, so both get it.
inline int Result(int error) {
  if (error != 0) errno = error;
  return error;
}

inline std::nullptr_t NoObject(int error) {
  errno = error;
  return nullptr;
}

inline int Result(int error, const char* cause) {
  Because(cause);
  return Result(error);
}

inline std::nullptr_t NoObject(int error, const char* cause) {
  Because(cause);
  return NoObject(error);
}

}  // namespace fauxnic::shim
