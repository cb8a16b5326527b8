// The calls of libmlx5 that a device with `identity.mlx5dv` carries out.

#include <cstring>
#include <memory>
#include <optional>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/mlx5dv_routing.h"
#include "verbs_shim/preload/provider.h"
#include "verbs_shim/preload/virtual_files.h"

namespace fauxnic::shim {
namespace {

// What the program holds of a rate entry, a node or a leaf.
struct Held {
  // libmlx5's own objects have an address of the heap where ours have this one.
  static constexpr char kMark = 0;

  // Null unless it is ours.
  static Held* From(const void* object) {
    if (object == nullptr) return nullptr;
    const char* found = nullptr;
    std::memcpy(static_cast<void*>(&found), static_cast<const char*>(object) + offsetof(Held, mark),
                sizeof(found));
    return found == &kMark ? static_cast<Held*>(const_cast<void*>(object)) : nullptr;
  }

  mlx5dv_pp visible{};
  const char* mark = &kMark;
  std::weak_ptr<Context> context;  // A garbage collector may close that first.
  channel::Handle handle = channel::kNoHandle;
};

// Of a node or a leaf, which may be null. Empty if it is of another context.
std::optional<channel::Handle> HandleIn(const Context& context, const void* element) {
  if (element == nullptr) return channel::kNoHandle;
  const Held* const held = Held::From(element);
  if (held == nullptr || held->context.lock().get() != &context) return std::nullopt;
  return held->handle;
}

template <typename Command>
int Release(Held* held) {
  if (const std::shared_ptr<Context> context = held->context.lock()) {
    if (const int error = Destroy<Command>(*context, held->handle)) return Result(error);
  }
  delete held;
  return 0;
}

bool IsOurDevice(const ibv_device* device) {
  return device != nullptr && VirtualPath(device->ibdev_path).has_value();
}

bool DeviceIsMlx5() {
  channel::Client client;
  return ConnectToFabric(client) == 0 && client.mlx5dv();
}

ibv_context* OpenDevice(ibv_device* device, const mlx5dv_context_attr& attributes) {
  auto* const open = LoadedFunction<decltype(ibv_open_device)>(kVerbsLibrary, "ibv_open_device");
  if (open == nullptr || !DeviceIsMlx5()) return NoObject(EOPNOTSUPP);
  if ((attributes.flags & ~MLX5DV_CONTEXT_FLAGS_DEVX) != 0 || attributes.comp_mask != 0) {
    return NoObject(EINVAL);
  }
  ibv_context* const verbs = open(device);
  if (verbs != nullptr) Context::Of(verbs).devx = attributes.flags != 0;
  return verbs;
}

mlx5dv_pp* CreateRateEntry(Context& context, size_t size, const void* description, uint32_t flags) {
  if (!context.mlx5dv() || (flags & ~MLX5DV_PP_ALLOC_FLAGS_DEDICATED_INDEX) != 0) {
    return NoObject(EOPNOTSUPP);
  }
  channel::CreateRateEntry command = {.description = {}, .dedicated = flags};
  if (!context.devx || description == nullptr || size == 0 || size > sizeof(command.description)) {
    return NoObject(EINVAL);
  }
  std::memcpy(&command.description, description, size);
  channel::CreateRateEntry::Reply created{};
  if (const int error = context.Call(command, created)) return NoObject(error);
  return &(new Held{.visible = {static_cast<uint16_t>(created.index)},
                    .context = context.weak_from_this(),
                    .handle = created.handle})
              ->visible;
}

template <typename Element>
constexpr bool kIsLeaf = std::is_same_v<Element, mlx5dv_sched_leaf>;

// libmlx5 checks this much for itself, even where it then ignores the parent.
template <typename Element>
bool IsValid(const mlx5dv_sched_attr* attributes) {
  return attributes != nullptr && attributes->comp_mask == 0 &&
         (attributes->parent != nullptr || (!kIsLeaf<Element> && attributes->flags == 0));
}

channel::ElementShare ShareFrom(const mlx5dv_sched_attr& attributes) {
  return {attributes.flags, attributes.bw_share, attributes.max_avg_bw};
}

template <typename Element, typename Real>
Element* CreateElement(ibv_context* verbs, const mlx5dv_sched_attr* attributes, Real real) {
  if (!IsOurs(verbs)) {
    const bool under_ours = attributes != nullptr && Held::From(attributes->parent) != nullptr;
    return under_ours ? NoObject(EINVAL) : real(verbs, attributes);
  }
  Context& context = Context::Of(verbs);
  if (!context.mlx5dv()) return NoObject(EOPNOTSUPP);
  if (!IsValid<Element>(attributes)) return NoObject(EINVAL);
  const std::optional<channel::Handle> parent = HandleIn(context, attributes->parent);
  if (!parent) return NoObject(EINVAL);

  const channel::CreateElement command = {
      .parent = *parent, .leaf = kIsLeaf<Element>, .share = ShareFrom(*attributes)};
  channel::Created created{};
  if (const int error = context.Call(command, created)) return NoObject(error);
  return reinterpret_cast<Element*>(
      new Held{.context = context.weak_from_this(), .handle = created.handle});
}

template <typename Element, typename Real>
int ModifyElement(Element* element, const mlx5dv_sched_attr* attributes, Real real) {
  const Held* const held = Held::From(element);
  if (held == nullptr) return real(element, attributes);
  const std::shared_ptr<Context> context = held->context.lock();
  if (!context || !IsValid<Element>(attributes)) return Result(EINVAL);
  channel::Nothing nothing;
  return Result(
      context->Call(channel::ModifyElement{held->handle, ShareFrom(*attributes)}, nothing));
}

template <typename Element, typename Real>
int DestroyElement(Element* element, Real real) {
  Held* const held = Held::From(element);
  return held != nullptr ? Release<channel::DestroyElement>(held) : real(element);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

bool mlx5dv_is_supported(ibv_device* device) {
  return IsOurDevice(device) ? DeviceIsMlx5() : FAUXNIC_LIBMLX5(mlx5dv_is_supported)(device);
}

ibv_context* mlx5dv_open_device(ibv_device* device, mlx5dv_context_attr* attributes) {
  if (!IsOurDevice(device)) return FAUXNIC_LIBMLX5(mlx5dv_open_device)(device, attributes);
  return OpenDevice(device, attributes != nullptr ? *attributes : mlx5dv_context_attr{});
}

// The other fields count only if the mask names them, and an older program has fewer.
int mlx5dv_query_device(ibv_context* verbs, mlx5dv_context* attributes) {
  if (!IsOurs(verbs)) return FAUXNIC_LIBMLX5(mlx5dv_query_device)(verbs, attributes);
  if (!Context::Of(verbs).mlx5dv()) return Result(EOPNOTSUPP);
  attributes->version = 0;
  attributes->flags = attributes->comp_mask = 0;
  return 0;
}

mlx5dv_pp* mlx5dv_pp_alloc(ibv_context* verbs, size_t size, const void* description,
                           uint32_t flags) {
  if (!IsOurs(verbs)) return FAUXNIC_LIBMLX5(mlx5dv_pp_alloc)(verbs, size, description, flags);
  return CreateRateEntry(Context::Of(verbs), size, description, flags);
}

void mlx5dv_pp_free(mlx5dv_pp* entry) {
  if (Held* const held = Held::From(entry)) {
    Release<channel::DestroyRateEntry>(held);
  } else {
    FAUXNIC_LIBMLX5(mlx5dv_pp_free)(entry);
  }
}

mlx5dv_sched_node* mlx5dv_sched_node_create(ibv_context* verbs,
                                            const mlx5dv_sched_attr* attributes) {
  return CreateElement<mlx5dv_sched_node>(verbs, attributes,
                                          FAUXNIC_LIBMLX5(mlx5dv_sched_node_create));
}

mlx5dv_sched_leaf* mlx5dv_sched_leaf_create(ibv_context* verbs,
                                            const mlx5dv_sched_attr* attributes) {
  return CreateElement<mlx5dv_sched_leaf>(verbs, attributes,
                                          FAUXNIC_LIBMLX5(mlx5dv_sched_leaf_create));
}

int mlx5dv_sched_node_modify(mlx5dv_sched_node* node, const mlx5dv_sched_attr* attributes) {
  return ModifyElement(node, attributes, FAUXNIC_LIBMLX5(mlx5dv_sched_node_modify));
}

int mlx5dv_sched_leaf_modify(mlx5dv_sched_leaf* leaf, const mlx5dv_sched_attr* attributes) {
  return ModifyElement(leaf, attributes, FAUXNIC_LIBMLX5(mlx5dv_sched_leaf_modify));
}

int mlx5dv_sched_node_destroy(mlx5dv_sched_node* node) {
  return DestroyElement(node, FAUXNIC_LIBMLX5(mlx5dv_sched_node_destroy));
}

int mlx5dv_sched_leaf_destroy(mlx5dv_sched_leaf* leaf) {
  return DestroyElement(leaf, FAUXNIC_LIBMLX5(mlx5dv_sched_leaf_destroy));
}

int mlx5dv_modify_qp_sched_elem(ibv_qp* qp, const mlx5dv_sched_leaf* requester,
                                const mlx5dv_sched_leaf* responder) {
  if (!IsOurs(qp)) {
    if (Held::From(requester) != nullptr || Held::From(responder) != nullptr) return Result(EINVAL);
    return FAUXNIC_LIBMLX5(mlx5dv_modify_qp_sched_elem)(qp, requester, responder);
  }
  Context& context = Context::Of(qp->context);
  const std::optional<channel::Handle> requests = HandleIn(context, requester);
  const std::optional<channel::Handle> responses = HandleIn(context, responder);
  if (!requests || !responses) return Result(EINVAL);
  channel::Nothing nothing;
  return Result(context.Call(channel::AttachQp{qp->handle, *requests, *responses}, nothing));
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace fauxnic::shim
