#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fifo.h"
#include "core/prefetch.h"
#include "core/random.h"
#include "nic_model/address_space.h"
#include "nic_model/cache.h"
#include "nic_model/page_table.h"
#include "nic_model/profile.h"
#include "transport/memory_port.h"
#include "transport/work.h"

namespace fauxnic {

class PageFaults;

// Where a region's bytes are. Those on the chip need neither PCIe nor translation.
enum class Backing : uint8_t { kPinned, kOnDemand, kOnChip };

// The numbers are those of `ibv_mw_type`. Type 2 is the specification's 2B: it serves only the
// queue pair that bound it.
enum class WindowType : uint8_t { kNone, kType1, kType2 };

struct Region {
  const ProtectionDomain* domain = nullptr;
  uint64_t address = 0;  // In the program.
  uint64_t iova = 0;     // What work requests call that address.
  uint64_t length = 0;
  AccessRights rights;
  Backing backing = Backing::kPinned;
  bool relaxed = false;    // Stores to it may pass earlier ones.
  bool has_token = false;  // Peers must show it, beside the key.
  uint32_t token = 0;
  uint64_t page_size = kSmallPage;
};

inline constexpr uint64_t kMaxRegionSize = uint64_t{1} << 44;

// The key table and the page tables. Every DMA gets its address from here, which keeps it within a
// registered range, and waits for the translation of its pages.
class Mmu {
 public:
  // Who asks. `qp` is a serial number.
  struct Client {
    const ProtectionDomain& domain;
    uint32_t qp = 0;
  };

  Mmu(Simulation& simulation, HostId host, const Profile::Host& settings, Cache& translations);
  ~Mmu();

  // A region's key serves for local and remote access alike.
  uint32_t Register(const Region& region);
  // The next two need a region without windows.
  void Reregister(uint32_t key, const Region& region);
  void Deregister(uint32_t key);
  bool HasWindows(uint32_t key) const { return At(key).windows > 0; }

  // A window is removed like a region, by any of its keys. Binding gives it the key that is named.
  uint32_t AddWindow(const ProtectionDomain& domain, WindowType type);
  bool Bind(const Client& client, uint32_t key, const WindowBinding& binding);
  bool Invalidate(const Client& client, uint32_t key, bool by_peer);
  static bool ShareEntry(uint32_t key, uint32_t other) {
    return (key ^ other) >> kVariantBits == 0;
  }

  // Where `segment` starts in the domain's program, if its key allows this access to all of it.
  std::optional<uint64_t> Translate(const Client& client, const Segment& segment,
                                    Access access) const;

  // Why Translate gave nothing.
  std::string ObjectionTo(const Client& client, const Segment& segment, Access access) const;
  // The next two take a range that Translate gave. This is how long its DMA waits for translation,
  Time Walk(uint32_t key, uint64_t address, uint32_t length) {
    return translations_.can_miss() ? FetchTranslations(key, address, length) : Time::zero();
  }
  // and this when its pages will be present, having raised a fault for any that aren't.
  Time PageIn(uint32_t key, uint64_t address, uint32_t length, bool writing);
  // Makes such a range's pages present at once, with no fault.
  void Map(uint32_t key, uint64_t address, uint32_t length, bool writable);
  bool can_fault() const { return faults_ != nullptr; }

  // Only Walk needs the second half of a key's entry.
  void AddTo(Footprint& footprint, uint32_t key) const {
    footprint.Follow(Footprint::kRegion, &At(key),
                     sizeof(Entry) / (translations_.can_miss() ? 1 : 2));
  }
  bool InUse(uint32_t key) const;
  bool IsWindow(uint32_t key) const { return At(key).window != WindowType::kNone; }
  const Region& RegionOf(uint32_t key) const { return At(key).region; }
  const PageTable& PagesOf(uint32_t key) const { return At(key).pages; }

 private:
  // A key is an index above an 8-bit variant, which changes at each reuse to expose stale keys.
  static constexpr int kVariantBits = 8;

  struct alignas(64) Entry {
    Region region;
    uint32_t key = 0;
    uint32_t serial = 0;  // Of the registration.
    uint32_t holder = 0;  // The index of the region with the pages; 0 for an unbound window.
    WindowType window = WindowType::kNone;
    uint32_t qp = 0;       // That bound a window.
    uint32_t windows = 0;  // That are bound to a region.
    PageTable pages = {};
  };
  static_assert(sizeof(Entry) == 128);

  static std::optional<uint64_t> Locate(const Region& region, uint64_t iova, uint64_t length);
  const Entry& At(uint32_t key) const { return entries_[key >> kVariantBits]; }
  Time FetchTranslations(uint32_t key, uint64_t address, uint32_t length);
  uint32_t NewKey();
  Entry* FindWindow(const ProtectionDomain& domain, uint32_t key);
  void Unbind(Entry& window);

  std::vector<Entry> entries_{1};  // Index 0 is never used, so neither is key 0.
  Cache& translations_;
  std::unique_ptr<PageFaults> faults_;  // Made for the first on-demand region.
  Simulation& simulation_;
  const Profile::Host& settings_;
  RandomStream random_;
  uint64_t salt_;
  Fifo<uint32_t> free_indexes_;
  uint32_t registrations_ = 0;
};

// Written so that no sum can wrap.
inline std::optional<uint64_t> Mmu::Locate(const Region& region, uint64_t iova, uint64_t length) {
  if (iova < region.iova) return std::nullopt;
  const uint64_t offset = iova - region.iova;
  if (offset > region.length || length > region.length - offset) return std::nullopt;
  return region.address + offset;
}

[[gnu::always_inline]] inline std::optional<uint64_t> Mmu::Translate(const Client& client,
                                                                     const Segment& segment,
                                                                     Access access) const {
  const uint32_t index = segment.key >> kVariantBits;
  if (index >= entries_.size() || entries_[index].key != segment.key) return std::nullopt;
  const Entry& entry = entries_[index];
  if (entry.region.domain != &client.domain || !entry.region.rights.Allow(access)) {
    return std::nullopt;
  }
  if (entry.window != WindowType::kNone &&
      (!IsRemote(access) || (entry.window == WindowType::kType2 && entry.qp != client.qp))) {
    return std::nullopt;
  }
  return Locate(entry.region, segment.address, segment.length);
}

}  // namespace fauxnic
