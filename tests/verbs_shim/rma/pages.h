#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>

namespace fauxnic::rma {

inline constexpr size_t kPage = 4096;
inline constexpr int kReadOnly = IBV_ACCESS_REMOTE_READ;
inline constexpr int kWritable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

// New pages, in the place of whatever is at `address` if that is given.
inline uint8_t* Map(size_t pages, void* address = nullptr) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address != nullptr ? MAP_FIXED : 0);
  return static_cast<uint8_t*>(mmap(address, pages * kPage, PROT_READ | PROT_WRITE, flags, -1, 0));
}

class Pages {
 public:
  explicit Pages(size_t count) : count_(count), start_(Map(count)) {}
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { munmap(start_, count_ * kPage); }

  uint8_t* operator[](size_t page) const { return start_ + page * kPage; }

 private:
  size_t count_;
  uint8_t* start_;
};

}  // namespace fauxnic::rma
