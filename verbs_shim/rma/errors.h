#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace fauxnic::rma {

inline std::string Message(const std::string& text) { return "fauxnic::rma: " + text; }

[[noreturn]] inline void Refuse(const std::string& reason) {
  throw std::invalid_argument(Message(reason));
}

[[noreturn]] inline void Fail(int error, const std::string& what) {
  throw std::system_error(error, std::generic_category(), Message(what));
}

// For a verb that returns its error.
inline void Check(int error, const char* verb) {
  if (error != 0) Fail(error, verb);
}

// For a verb that returns an object, or null with errno.
template <typename T>
T* Checked(T* object, const char* verb) {
  if (object != nullptr) return object;
  const int error = errno;
  Fail(error, verb);
}

}  // namespace fauxnic::rma
