#include "verbs_shim/preload/efa/objects.h"

#include <utility>

#include "verbs_shim/hook/registry.h"

namespace fauxnic::shim::efa {
namespace {

// By the address of libefa's object, or of the context.
constinit Registry<Objects*> all_objects;
constinit Registry<Cq*> all_cqs;
constinit Registry<Qp*> all_qps;

auto* Find(const auto& table, channel::Handle handle) {
  const auto found = table.find(handle);
  return found == table.end() ? nullptr : found->second.get();
}

}  // namespace

Cq& Cq::Of(const void* verbs) { return *all_cqs[verbs]; }
Qp& Qp::Of(const void* verbs) { return *all_qps[verbs]; }
Objects*& Objects::Of(const Context& context) { return all_objects[&context]; }

void Qp::Forget() const {
  if (channel::Checker* const checker = context.checker()) {
    checker->OnEmptied(memory.page().sends);
    checker->OnEmptied(memory.page().receives);
  }
}

void Objects::Add(channel::Handle handle, std::unique_ptr<Cq> cq) {
  const std::lock_guard lock(mutex);
  all_cqs[cq->verbs] = cq.get();
  cqs[handle] = std::move(cq);
}

void Objects::Add(channel::Handle handle, std::unique_ptr<Qp> qp) {
  const std::lock_guard lock(mutex);
  all_qps[qp->verbs] = qps_by_number[qp->number] = qp.get();
  qps[handle] = std::move(qp);
}

Cq* Objects::FindCq(channel::Handle handle) {
  const std::lock_guard lock(mutex);
  return Find(cqs, handle);
}

Qp* Objects::FindQp(channel::Handle handle) {
  const std::lock_guard lock(mutex);
  return Find(qps, handle);
}

}  // namespace fauxnic::shim::efa
