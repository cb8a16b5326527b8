#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace fauxnic::rma {

inline std::string Signed(const std::string& message) { return "fauxnic::rma: " + message; }

[[noreturn]] inline void Refuse(const std::string& reason) {
  throw std::invalid_argument(Signed(reason));
}

[[noreturn]] inline void Fail(int error, const std::string& what) {
  throw std::system_error(error, std::generic_category(), Signed(what));
}

// For a verb that returns its error.
inline void Check(int error, const char* verb) {
  if (error != 0) Fail(error, verb);
}

// For a verb that returns an object, or null with errno.
template <typename T>
T* Checked(T* object, const char* verb) {
  if (object == nullptr) Check(errno, verb);
  return object;
}

}  // namespace fauxnic::rma
