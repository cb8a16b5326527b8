#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <utility>

#include <absl/status/statusor.h>

#include "core/status_macros.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic::driver {

// One context's objects of one kind. An object shares ownership of those that it uses, which is
// both how they are known to be busy and why they go in a safe order when the context does.
template <typename Object>
class HandleTable {
 public:
  channel::Handle Add(std::shared_ptr<Object> object) {
    while (next_ == channel::kNoHandle || objects_.contains(next_)) ++next_;
    objects_.emplace(next_, std::move(object));
    return next_++;
  }

  absl::StatusOr<std::shared_ptr<Object>> Find(channel::Handle handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end())
      return absl::InvalidArgumentError("no such object in this context");
    return found->second;
  }

  // Gives null for kNoHandle.
  absl::StatusOr<std::shared_ptr<Object>> FindOptional(channel::Handle handle) const {
    if (handle == channel::kNoHandle) return std::shared_ptr<Object>();
    return Find(handle);
  }

  // Returns the last reference, unless the object is in use.
  absl::StatusOr<std::shared_ptr<Object>> Remove(channel::Handle handle) {
    FAUXNIC_ASSIGN_OR_RETURN(std::shared_ptr<Object> object, Find(handle));
    if (object.use_count() > 2) return absl::FailedPreconditionError("another object uses it");
    objects_.erase(handle);
    return object;
  }

  size_t size() const { return objects_.size(); }

  // In the order of their handles.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const auto& [handle, object] : std::map(objects_.begin(), objects_.end()))
      visit(handle, *object);
  }

  template <typename Predicate>
  void RemoveIf(Predicate doomed) {
    std::erase_if(objects_, [&](const auto& entry) { return doomed(*entry.second); });
  }

 private:
  std::unordered_map<channel::Handle, std::shared_ptr<Object>> objects_;
  channel::Handle next_ = 1;
};

}  // namespace fauxnic::driver
