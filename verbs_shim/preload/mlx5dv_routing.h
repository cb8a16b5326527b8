#pragma once

#include <cerrno>
#include <type_traits>

#include <infiniband/mlx5dv.h>

#include "verbs_shim/hook/loaded_function.h"
#include "verbs_shim/preload/context.h"

// Decides whether a call of libmlx5 is about our device, and passes on those that aren't.
//
// Our definitions have no symbol version, so they stand in for every one. Only mlx5dv_init_obj has
// two, and it is passed on to the later.
namespace fauxnic::shim {

// Fails as the man pages say that a function with this result does.
template <typename Result>
Result Refuse(int error = EOPNOTSUPP) {
  errno = error;
  if constexpr (std::is_same_v<Result, int>) {
    return error;
  } else {
    return Result();
  }
}

template <typename Function>
struct Libmlx5;

template <typename Result, typename... Parameters>
struct Libmlx5<Result(Parameters...)> {
  Result operator()(Parameters... arguments) const {
    auto* const real = LoadedFunction<Result(Parameters...)>("libmlx5.so.1", name);
    return real != nullptr ? real(arguments...) : Refuse<Result>();
  }

  const char* name;
};

// The function that ours hides.
#define FAUXNIC_LIBMLX5(name) (::fauxnic::shim::Libmlx5<decltype(::name)>{#name})

inline bool IsOurs(const ibv_context* verbs) {
  return verbs != nullptr && Context::Find(verbs->cmd_fd) != nullptr;
}

// A domain, a queue or an address handle.
template <typename Object>
  requires requires(Object* object) { object->context->cmd_fd; }
bool IsOurs(Object* object) {
  return object != nullptr && IsOurs(object->context);
}

}  // namespace fauxnic::shim
