#pragma once

#include <cstdlib>
#include <cstring>

namespace fauxnic::urma {

// For what the program gives back to `free`. It is null, with ENOMEM, if there is no room.
template <typename T>
T* HeapCopy(const T& value) {
  auto* const copy = static_cast<T*>(std::malloc(sizeof(T)));
  if (copy != nullptr) std::memcpy(copy, &value, sizeof(T));
  return copy;
}

}  // namespace fauxnic::urma
