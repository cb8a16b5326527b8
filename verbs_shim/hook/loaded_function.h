#pragma once

#include <dlfcn.h>

namespace fauxnic::shim {

inline constexpr const char* kVerbsLibrary = "libibverbs.so.1";

// A function of a library that the program has loaded, or null. It is found through the library's
// handle, because RTLD_NEXT doesn't see what was loaded with RTLD_LOCAL.
template <typename Function>
Function* LoadedFunction(const char* library_name, const char* name) {
  void* const library = dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD);
  void* const function = dlsym(library != nullptr ? library : RTLD_NEXT, name);
  if (library != nullptr) dlclose(library);
  return reinterpret_cast<Function*>(function);
}

}  // namespace fauxnic::shim
