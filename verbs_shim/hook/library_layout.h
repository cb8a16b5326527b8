#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

#include <infiniband/verbs.h>

// Everything that the preloads assume about the insides of libibverbs. A provider hands the library
// a private table of operations, whose order changes between releases. So the order is learnt from
// the loaded library, and each finding is checked.
namespace fauxnic::shim {

using AnyFunction = void (*)();

// An operation, known by the public field that the library copies it to.
struct PublicOperation {
  std::ptrdiff_t offset;  // From the ibv_context. The extended ones lie before it.
  AnyFunction function;
};

struct ProviderOperations {
  std::span<const PublicOperation> visible;

  // These have no public field.
  ibv_cq_ex* (*create_cq_ex)(ibv_context*, ibv_cq_init_attr_ex*);
  int (*query_port)(ibv_context*, uint8_t, ibv_port_attr*);
  void (*free_context)(ibv_context*);
};

// The offset of a field of ibv_context_ops, or of verbs_context, as PublicOperation has it.
constexpr std::ptrdiff_t BasicOffset(size_t in_ops) {
  return static_cast<std::ptrdiff_t>(offsetof(ibv_context, ops) + in_ops);
}
constexpr std::ptrdiff_t ExtendedOffset(size_t in_verbs_context) {
  return static_cast<std::ptrdiff_t>(in_verbs_context - offsetof(verbs_context, context));
}

enum class HiddenOperation : uint8_t { kCreateCqEx, kFreeContext, kQueryPort, kRegDmabufMr };

// A function that stands in front of whatever a provider has for an operation.
struct Wrapper {
  std::variant<std::ptrdiff_t, HiddenOperation> operation;
  AnyFunction function;
  AnyFunction* wrapped;
};

// The library's own verbs_set_ops.
void SetStockOperations(void* library_context, const void* table);

// The public part of what verbs_set_ops is given, or null if it can't be found.
ibv_context* PublicContextOf(void* library_context);

// Installs `ours` in place of `stock_table`, and returns the stock free_context, which ours must
// end with. Returns null, having changed nothing, if the library's layout isn't understood.
auto InstallProvider(void* library_context, const void* stock_table, const ProviderOperations& ours)
    -> void (*)(ibv_context*);

// Puts the wrappers in front of a context's present operations, where they aren't already. Returns
// false, having changed nothing, if the library's layout isn't understood.
bool WrapProvider(void* library_context, std::span<const Wrapper> wrappers);

// How much of an ibv_qp_ex the library has, which in an old one is less than our headers say. It is
// known once a provider has been installed or wrapped.
size_t ExtendedQpSize();

// The library keeps private fields behind each public structure. Ours leave room for them.
template <typename Public>
struct WithPrivateFields {
  Public verbs{};
  std::array<std::byte, 128> library_private{};
};

// Makes ibv_qp_to_qp_ex accept this queue pair, whose wr_* fields must be set by now.
void MarkExtended(WithPrivateFields<ibv_qp_ex>& qp);

// Tells ibv_dereg_mr whether to undo what ibv_fork_init makes a registration do to pinned pages.
void MarkPinned(WithPrivateFields<ibv_mr>& mr, bool pinned);

}  // namespace fauxnic::shim
