#pragma once

#include <cerrno>
#include <cstdint>
#include <type_traits>

#include <infiniband/verbs.h>

#include "verbs_shim/preload/context.h"
#include "verbs_shim/preload/refusals.h"

namespace fauxnic::shim {

inline ibv_context* ContextOf(ibv_context* verbs) { return verbs; }
ibv_context* ContextOf(const auto* object) { return object->context; }
inline uint32_t QpNumberOf(const ibv_qp* qp) { return qp->qp_num; }
inline uint32_t QpNumberOf(const void* /*other*/) { return 0; }

// Lets a fault fail a verb, and explains its failures. Posting and polling do this themselves, at
// less cost.
template <abi::Verb Name, auto Function>
struct Guard;

template <abi::Verb Name, typename Value, typename Subject, typename... Rest,
          Value (*Function)(Subject*, Rest...)>
struct Guard<Name, Function> {
  static Value Call(Subject* subject, Rest... rest) {
    Context& context = Context::Of(ContextOf(subject));
    int error = context.Admit(Name, QpNumberOf(subject));
    Value value{};
    if (error == 0) {
      Because(nullptr);
      value = Function(subject, rest...);
      if constexpr (std::is_pointer_v<Value>) {
        error = value == nullptr ? errno : 0;
      } else {
        error = value;
      }
    }
    if (error == 0) return value;
    context.Explain(Name, error);
    errno = error;
    if constexpr (!std::is_pointer_v<Value>) value = error;
    return value;
  }
};

template <abi::Verb Name, auto Function>
constexpr auto kGuarded = Guard<Name, Function>::Call;  // NOLINT(google-readability-casting)

}  // namespace fauxnic::shim
