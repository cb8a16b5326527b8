#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>

#include <fauxnic/rma_cache.h>
#include <gtest/gtest.h>
#include <infiniband/verbs.h>

#include "tests/verbs_shim/rma/pages.h"

namespace fauxnic::rma {

// Stands for a device, through the cache's callbacks. Keys are never reused.
class FakeDevice {
 public:
  struct Registration : ibv_mr {
    int access = 0;
    uint8_t first_byte =
        0;  // As it was then, which tells the pages from later ones at that address.
  };

  ~FakeDevice() { EXPECT_EQ(keys_.size(), 0U) << "registrations were left behind"; }

  Cache::Callbacks callbacks() {
    return {[this](void* address, size_t length, int access) {
              return Register(address, length, access);
            },
            [this](ibv_mr* mr) { Deregister(mr); }};
  }

  bool Has(uint32_t key) {
    const std::lock_guard lock(mutex_);
    return keys_.contains(key);
  }

  size_t max_length = SIZE_MAX;  // A longer registration fails.

 private:
  ibv_mr* Register(void* address, size_t length, int access) {
    if (length > max_length) {
      errno = ENOMEM;
      return nullptr;
    }
    const std::lock_guard lock(mutex_);
    auto* const mr = new Registration{{}, access, *static_cast<uint8_t*>(address)};
    mr->addr = address;
    mr->length = length;
    mr->lkey = mr->rkey = ++last_key_;
    keys_.insert(mr->lkey);
    return mr;
  }

  void Deregister(ibv_mr* mr) {
    const std::lock_guard lock(mutex_);
    EXPECT_EQ(keys_.erase(mr->lkey), 1U);
    delete static_cast<Registration*>(mr);
  }

  std::mutex mutex_;
  uint32_t last_key_ = 0;
  std::set<uint32_t> keys_;
};

inline const FakeDevice::Registration& RegistrationOf(const Region& region) {
  return *static_cast<FakeDevice::Registration*>(region.mr());
}

inline uint32_t KeyOf(const Region& region) { return region.local().key; }

class CacheFixture : public testing::Test {
 protected:
  static constexpr size_t kPages = 64;

  void Use(const Cache::Options& options) {
    cache = std::make_unique<Cache>(device.callbacks(), options);
  }

  Region Get(size_t first_page, size_t count = 1, int access = kReadOnly) {
    return cache->Get(pages[first_page], count * kPage, access);
  }

  FakeDevice device;
  Pages pages{kPages};
  std::unique_ptr<Cache> cache = std::make_unique<Cache>(device.callbacks(), Cache::Options{});
};

}  // namespace fauxnic::rma
