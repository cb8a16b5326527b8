#pragma once

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace fauxnic {

// A growing ring. Unlike std::deque it allocates nothing while short or in a steady state, which
// matters with several to each of 65,536 queue pairs. A short one lies within its owner, and so
// costs no cache miss of its own.
template <typename T>
class Fifo {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  T& operator[](size_t index) { return (grown_ ? grown_.get() : first_.data())[SlotOf(index)]; }
  const T& operator[](size_t index) const { return const_cast<Fifo&>(*this)[index]; }
  T& front() { return (*this)[0]; }
  const T& front() const { return (*this)[0]; }
  T& back() { return (*this)[size_ - 1]; }
  const T& back() const { return (*this)[size_ - 1]; }

  // Where the next Push is likely to go, for prefetching.
  const T* next_slot() const {
    return (grown_ ? grown_.get() : first_.data()) + ((head_ + size_) & (capacity_ - 1));
  }

  // What follows this is unused once it has grown.
  const void* first_slot() const { return first_.data(); }

  void Push(T value) { Extend() = std::move(value); }

  T Pop() {
    T value = std::move(front());
    DropFront();
    return value;
  }

  // Extend and the drops leave a slot's old value in place, so that its buffers are reused.
  T& Extend() {
    if (size_ == capacity_) Grow();
    ++size_;
    return back();
  }

  // An empty ring starts again at its first slot, which is likely to be in the cache.
  void DropFront() {
    head_ = size_ == 1 ? 0 : SlotOf(0) + 1;
    --size_;
  }

  void DropBack() { --size_; }

  // Keeps the order of the rest. `doomed` sees each element once, oldest first.
  template <typename Predicate>
  void EraseIf(Predicate doomed) {
    for (size_t left = size_; left > 0; --left) {
      T value = Pop();
      if (!doomed(value)) Push(std::move(value));
    }
  }

 private:
  static constexpr uint32_t kFirstCapacity = sizeof(std::array<T, 1>) <= 16 ? 2 : 1;

  uint32_t SlotOf(size_t index) const {
    assert(index < size_);
    return (head_ + index) & (capacity_ - 1);
  }

  [[gnu::noinline]] void Grow() {
    auto larger = std::make_unique<T[]>(size_t{capacity_} * 2);
    for (size_t i = 0; i < size_; ++i) larger[i] = std::move((*this)[i]);
    grown_ = std::move(larger);
    capacity_ *= 2;
    head_ = 0;
  }

  std::unique_ptr<T[]> grown_;
  uint32_t capacity_ = kFirstCapacity;  // A power of two.
  uint32_t head_ = 0;
  uint32_t size_ = 0;
  std::array<T, kFirstCapacity> first_{};
};

}  // namespace fauxnic
