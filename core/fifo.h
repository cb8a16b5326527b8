#pragma once

#include <cassert>
#include <cstddef>
#include <utility>
#include <vector>

namespace fauxnic {

// A growing ring. Unlike std::deque it allocates nothing while empty or in a steady state, which
// matters with several to each of 65,536 queue pairs.
template <typename T>
class Fifo {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  T& operator[](size_t index) { return slots_[SlotOf(index)]; }
  const T& operator[](size_t index) const { return slots_[SlotOf(index)]; }
  T& front() { return (*this)[0]; }
  const T& front() const { return (*this)[0]; }
  T& back() { return (*this)[size_ - 1]; }
  const T& back() const { return (*this)[size_ - 1]; }

  void Push(T value) { Extend() = std::move(value); }

  T Pop() {
    T value = std::move(front());
    DropFront();
    return value;
  }

  // Extend and DropFront leave a slot's old value in place, so that its buffers are reused.
  T& Extend() {
    if (size_ == capacity_) Grow();
    ++size_;
    return back();
  }

  void DropFront() {
    head_ = SlotOf(0) + 1;
    --size_;
  }

  // Keeps the order of the rest. `doomed` sees each element once, oldest first.
  template <typename Predicate>
  void EraseIf(Predicate doomed) {
    for (size_t left = size_; left > 0; --left) {
      T value = Pop();
      if (!doomed(value)) Push(std::move(value));
    }
  }

 private:
  size_t SlotOf(size_t index) const {
    assert(index < size_);
    return (head_ + index) & (capacity_ - 1);
  }

  void Grow() {
    std::vector<T> larger(capacity_ == 0 ? 2 : capacity_ * 2);
    for (size_t i = 0; i < size_; ++i) larger[i] = std::move((*this)[i]);
    slots_ = std::move(larger);
    capacity_ = slots_.size();
    head_ = 0;
  }

  std::vector<T> slots_;
  size_t capacity_ = 0;  // A power of two.
  size_t head_ = 0;
  size_t size_ = 0;
};

}  // namespace fauxnic
