#pragma once

#include <dlfcn.h>

#include <atomic>

namespace fauxnic::shim {

inline constexpr const char* kVerbsLibrary = "libibverbs.so.1";
inline constexpr const char* kCmLibrary = "librdmacm.so.1";

// A function of a library that the program has loaded, or null. It is found through the library's
// handle, because RTLD_NEXT doesn't see what was loaded with RTLD_LOCAL.
template <typename Function>
Function* LoadedFunction(const char* library_name, const char* name) {
  void* const library = dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD);
  void* const function = dlsym(library != nullptr ? library : RTLD_NEXT, name);
  if (library != nullptr) dlclose(library);
  return reinterpret_cast<Function*>(function);
}

// The definition that the caller's hides: another preload's, or librdmacm's however that was
// loaded. The handle is kept, so that the library stays where it is.
inline void* NextOfCm(const char* name, std::atomic<void*>& found) {
  if (found == nullptr) {
    void* const library = dlopen(kCmLibrary, RTLD_LAZY | RTLD_NOLOAD);
    void* const next = dlsym(RTLD_NEXT, name);
    found = next != nullptr || library == nullptr ? next : dlsym(library, name);
  }
  return found;
}

}  // namespace fauxnic::shim

#define FAUXNIC_NEXT_OF_CM(name)                                                       \
  ([] {                                                                                \
    static constinit std::atomic<void*> found = nullptr;                               \
    return reinterpret_cast<decltype(&::name)>(fauxnic::shim::NextOfCm(#name, found)); \
  }())
