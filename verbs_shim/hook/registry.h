#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace fauxnic {

// Keeps a value beside each of a provider's objects, which have no room for one. It takes no lock,
// so it is quick, and sound after a fork. Nothing is removed: an object that comes to lie where
// another did takes over its value.
template <typename Value>
class Registry {
 public:
  Value& operator[](const void* object) {
    std::atomic<Node*>& bucket = buckets_[BucketOf(object)];
    Node* first = bucket.load(std::memory_order_acquire);
    while (true) {
      for (Node* node = first; node != nullptr; node = node->next) {
        if (node->object == object) return node->value;
      }
      auto* const fresh = new Node{.object = object, .next = first, .value = {}};
      if (bucket.compare_exchange_strong(first, fresh)) return fresh->value;
      delete fresh;
    }
  }

  void ForEach(auto visit) {
    for (std::atomic<Node*>& bucket : buckets_) {
      for (Node* node = bucket; node != nullptr; node = node->next) visit(node->value);
    }
  }

 private:
  static constexpr int kBucketBits = 14;

  struct Node {
    const void* object;
    Node* next;
    Value value;
  };

  // Fibonacci hashing.
  static size_t BucketOf(const void* object) {
    return (reinterpret_cast<uintptr_t>(object) * 0x9e3779b97f4a7c15) >> (64 - kBucketBits);
  }

  std::array<std::atomic<Node*>, size_t{1} << kBucketBits> buckets_{};
};

}  // namespace fauxnic
