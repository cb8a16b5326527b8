#include "verbs_shim/hook/library_layout.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <utility>

#include "verbs_shim/hook/loaded_function.h"

namespace fauxnic::shim {
namespace {

// Generous bounds. In release 44 the table has 75 slots, and the ibv_context is at offset 320.
constexpr size_t kMaxSlots = 160;
constexpr size_t kMaxContextOffset = 1024;

using Table = std::array<AnyFunction, kMaxSlots>;

constinit std::atomic<size_t> qp_mask_offset = 0;
constinit thread_local size_t last_probe = kMaxSlots;

// Its result serves as success and as a null pointer.
template <size_t Slot>
intptr_t Probe() {
  last_probe = Slot;
  return 0;
}

// Slot i holds a function that does nothing but record i.
template <size_t... Slots>
Table MakeProbes(std::index_sequence<Slots...> /*slots*/) {
  return {reinterpret_cast<AnyFunction>(&Probe<Slots>)...};
}

template <typename Function>
Function* LibraryFunction(const char* name) {
  return LoadedFunction<Function>(kVerbsLibrary, name);
}

template <typename T>
T LoadAt(const void* base, std::ptrdiff_t offset) {
  return *reinterpret_cast<const T*>(static_cast<const std::byte*>(base) + offset);
}

// A context that the library fills with probes, to show where each operation goes.
class ProbeContext {
 public:
  // It is laid out like a real one.
  explicit ProbeContext(void* like) {
    const size_t public_offset =
        reinterpret_cast<std::byte*>(PublicContextOf(like)) - static_cast<std::byte*>(like);
    context_ = reinterpret_cast<ibv_context*>(&memory_[public_offset]);
    context_->abi_compat = __VERBS_ABI_IS_EXTENDED;
    verbs_context* const extended = verbs_get_ctx(context_);
    extended->sz = public_offset + sizeof(ibv_context);
    extended->priv = reinterpret_cast<verbs_ex_private*>(private_.data());
    SetStockOperations(memory_.data(), &probes_);
  }

  size_t SlotAt(std::ptrdiff_t offset) const {
    return std::ranges::find(probes_, LoadAt<AnyFunction>(context_, offset)) - probes_.begin();
  }

  size_t SlotAt(HiddenOperation operation) const {
    ibv_pd pd = {.context = context_, .handle = 0};
    ibv_port_attr port{};
    switch (operation) {
      // The table is in alphabetical order, so create_cq_ex follows create_cq.
      case HiddenOperation::kCreateCqEx:
        return SlotAt(offsetof(ibv_context, ops._compat_create_cq)) + 1;
      case HiddenOperation::kFreeContext: return SlotCalledBy("ibv_close_device", context_);
      case HiddenOperation::kQueryPort:
        return SlotCalledBy("ibv_query_port", context_, uint8_t{1}, &port);
      case HiddenOperation::kRegDmabufMr:
        return SlotCalledBy("ibv_reg_dmabuf_mr", &pd, 0UL, 0UL, 0UL, -1, 0);
    }
    return kMaxSlots;
  }

  // The slot that an exported function dispatches through.
  template <typename... Arguments>
  static size_t SlotCalledBy(const char* name, Arguments... arguments) {
    last_probe = kMaxSlots;
    if (auto* function = LibraryFunction<int(Arguments...)>(name)) function(arguments...);
    return last_probe;
  }

  // The library's own copy of a real context's table, or null.
  const AnyFunction* TableOf(ibv_context* real) const {
    const auto* const first = std::ranges::find(private_, probes_[0]);
    if (first == private_.end()) return nullptr;
    return reinterpret_cast<AnyFunction*>(verbs_get_ctx(real)->priv) + (first - private_.begin());
  }

 private:
  const Table probes_ = MakeProbes(std::make_index_sequence<kMaxSlots>());
  alignas(16) std::array<std::byte, kMaxContextOffset + sizeof(ibv_context) + 256> memory_{};
  alignas(16) std::array<AnyFunction, 2 * kMaxSlots> private_{};
  ibv_context* context_;
};

// The private word that ibv_qp_to_qp_ex tests.
std::optional<size_t> FindQpMaskOffset() {
  auto* const to_extended = LibraryFunction<ibv_qp_ex*(ibv_qp*)>("ibv_qp_to_qp_ex");
  if (to_extended == nullptr) return std::nullopt;
  for (size_t offset = offsetof(ibv_qp_ex, wr_abort) + sizeof(AnyFunction);
       offset < sizeof(WithPrivateFields<ibv_qp_ex>); offset += sizeof(AnyFunction)) {
    WithPrivateFields<ibv_qp_ex> scratch;
    std::memset(reinterpret_cast<std::byte*>(&scratch) + offset, 0xff, sizeof(uint32_t));
    if (to_extended(&scratch.verbs.qp_base) != nullptr) return offset;
  }
  return std::nullopt;
}

}  // namespace

void SetStockOperations(void* library_context, const void* table) {
  LibraryFunction<void(void*, const void*)>("verbs_set_ops")(library_context, table);
}

// The structure grows at its front, and the word before the ibv_context holds its whole size.
ibv_context* PublicContextOf(void* library_context) {
  for (size_t offset = sizeof(size_t); offset <= kMaxContextOffset; offset += sizeof(size_t)) {
    auto* const candidate =
        reinterpret_cast<ibv_context*>(static_cast<std::byte*>(library_context) + offset);
    if (LoadAt<size_t>(candidate, -static_cast<std::ptrdiff_t>(sizeof(size_t))) ==
        offset + sizeof(ibv_context)) {
      return candidate->abi_compat == __VERBS_ABI_IS_EXTENDED ? candidate : nullptr;
    }
  }
  return nullptr;
}

auto InstallProvider(void* library_context, const void* stock_table, const ProviderOperations& ours)
    -> void (*)(ibv_context*) {
  ProbeContext probe(library_context);

  Table table{};
  bool understood = true;
  const auto place = [&](size_t slot, auto* function) {
    understood = understood && slot < kMaxSlots && table[slot] == nullptr;
    if (understood) table[slot] = reinterpret_cast<AnyFunction>(function);
  };
  for (const auto& [offset, function] : ours.visible) place(probe.SlotAt(offset), function);

  const size_t free_context = probe.SlotAt(HiddenOperation::kFreeContext);
  place(probe.SlotAt(HiddenOperation::kCreateCqEx), ours.create_cq_ex);
  place(free_context, ours.free_context);
  place(probe.SlotAt(HiddenOperation::kQueryPort), ours.query_port);

  const auto* const stock = static_cast<const AnyFunction*>(stock_table);
  const std::optional<size_t> mask_offset = FindQpMaskOffset();
  if (!understood || !mask_offset || stock[free_context] == nullptr) return nullptr;
  qp_mask_offset = *mask_offset;
  SetStockOperations(library_context, &table);
  return reinterpret_cast<void (*)(ibv_context*)>(stock[free_context]);
}

bool WrapProvider(void* library_context, std::span<const Wrapper> wrappers) {
  ibv_context* const context = PublicContextOf(library_context);
  if (context == nullptr) return false;
  ProbeContext probe(library_context);
  const AnyFunction* const present = probe.TableOf(context);
  const std::optional<size_t> mask_offset = FindQpMaskOffset();
  if (present == nullptr || !mask_offset) return false;

  Table table{};
  for (const auto& [operation, function, wrapped] : wrappers) {
    const size_t slot = std::visit([&](auto name) { return probe.SlotAt(name); }, operation);
    // Releases before 34 don't have it.
    if (slot >= kMaxSlots && operation == decltype(operation){HiddenOperation::kRegDmabufMr})
      continue;
    if (slot >= kMaxSlots || table[slot] != nullptr) return false;
    if (present[slot] == nullptr || present[slot] == function) continue;
    *wrapped = present[slot];
    table[slot] = function;
  }
  qp_mask_offset = *mask_offset;
  SetStockOperations(library_context, &table);
  return true;
}

size_t ExtendedQpSize() { return qp_mask_offset; }

// In a library older than our headers, the private fields start where our last wr_* slots are.
void MarkExtended(WithPrivateFields<ibv_qp_ex>& qp) {
  constexpr uint32_t kExtendedBit = 1 << 1;
  std::byte* const mask = reinterpret_cast<std::byte*>(&qp) + qp_mask_offset;
  std::memset(mask, 0, sizeof(qp) - qp_mask_offset);
  std::memcpy(mask, &kExtendedBit, sizeof(kExtendedBit));
}

// The private fields are the region's type, of which 0 is the ordinary one, and its access flags.
void MarkPinned(WithPrivateFields<ibv_mr>& mr, bool pinned) {
  const std::array<int, 2> fields = {0, pinned ? 0 : IBV_ACCESS_ON_DEMAND};
  std::memcpy(mr.library_private.data(), fields.data(), sizeof(fields));
}

}  // namespace fauxnic::shim
