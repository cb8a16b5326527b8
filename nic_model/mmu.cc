#include "nic_model/mmu.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "nic_model/page_faults.h"

namespace fauxnic {
namespace {

constexpr uint64_t kPagesPerLine = 8;

uint64_t LinesOf(const PageTable& pages) {
  return (pages.page_count() + kPagesPerLine - 1) / kPagesPerLine;
}

PageRange RangeOf(const PageTable& pages, uint64_t address, uint32_t length) {
  return {pages.IndexOf(address), pages.IndexOf(address + length - 1) + 1};
}

const char* FlagFor(Access access) {
  switch (access) {
    case Access::kRemoteWrite: return "IBV_ACCESS_REMOTE_WRITE";
    case Access::kRemoteRead: return "IBV_ACCESS_REMOTE_READ";
    case Access::kRemoteAtomic: return "IBV_ACCESS_REMOTE_ATOMIC";
    default: return "IBV_ACCESS_LOCAL_WRITE";
  }
}

}  // namespace

Mmu::Mmu(Simulation& simulation, HostId host, const Profile::Host& settings, Cache& translations)
    : translations_(translations),
      simulation_(simulation),
      settings_(settings),
      random_(simulation.seed, "mmu", host),
      salt_(random_.Next()) {}

Mmu::~Mmu() = default;

uint32_t Mmu::NewKey() {
  if (free_indexes_.empty()) {
    // A random first variant makes keys differ between hosts, so that swapping two is noticed.
    free_indexes_.Push(static_cast<uint32_t>(entries_.size()));
    entries_.push_back({.region = {}, .key = static_cast<uint8_t>(random_.Next())});
  }
  const uint32_t index = free_indexes_.Pop();
  return index << kVariantBits | static_cast<uint8_t>(entries_[index].key + 1);
}

bool Mmu::InUse(uint32_t key) const {
  return key >> kVariantBits < entries_.size() && At(key).key == key &&
         At(key).region.domain != nullptr;
}

std::string Mmu::ObjectionTo(const Client& client, const Segment& segment, Access access) const {
  const std::string key =
      absl::StrCat(IsRemote(access) ? "rkey" : "lkey", " 0x", absl::Hex(segment.key));
  if (!InUse(segment.key)) {
    const uint32_t index = segment.key >> kVariantBits;
    const bool was = index > 0 && index < entries_.size() && At(segment.key).key == segment.key;
    return key + (was ? " has been deregistered" : " names nothing on its host");
  }
  const Entry& entry = At(segment.key);
  if (entry.region.domain != &client.domain)
    return key + " is of another protection domain than the QP";
  if (entry.window != WindowType::kNone) {
    if (!IsRemote(access)) return key + " is a memory window's, which is only for remote access";
    if (entry.holder == 0) return key + " is of a memory window that isn't bound";
    if (entry.window == WindowType::kType2 && entry.qp != client.qp) {
      return key + " is of a memory window that another QP bound";
    }
  }
  if (!entry.region.rights.Allow(access)) return absl::StrCat(key, " lacks ", FlagFor(access));
  return absl::StrCat(segment.length, " bytes at 0x", absl::Hex(segment.address),
                      " are not within ", key, ", which has ", entry.region.length, " at 0x",
                      absl::Hex(entry.region.iova));
}

uint32_t Mmu::Register(const Region& region) {
  const Region copy = region;  // It may lie in the table, which a new key can move.
  const uint32_t key = NewKey();
  Reregister(key, copy);
  return key;
}

void Mmu::Reregister(uint32_t key, const Region& region) {
  const uint32_t index = key >> kVariantBits;
  Entry& entry = entries_[index];
  AddressSpace& memory = region.domain->memory;
  translations_.Forget(entry.serial, LinesOf(entry.pages));
  entry = {
      .region = region,
      .key = key,
      .serial = ++registrations_,
      .holder = index,
      .pages = {region.address, region.length, region.page_size, Mix(salt_, memory.identity())}};
  if (faults_) faults_->Forget(index);
  if (region.backing == Backing::kOnDemand && !faults_) {
    faults_ = std::make_unique<PageFaults>(simulation_, settings_);
  }
  if (region.backing == Backing::kPinned && settings_.frames == FrameSource::kPagemap &&
      region.page_size == kSmallPage) {
    entry.pages.Adopt(memory.FindFrames(entry.pages.first_page(), entry.pages.page_count()));
  }
}

void Mmu::Deregister(uint32_t key) {
  const uint32_t index = key >> kVariantBits;
  Entry& entry = entries_[index];
  if (entry.window != WindowType::kNone) Unbind(entry);
  if (faults_) faults_->Forget(index);
  translations_.Forget(entry.serial, LinesOf(entry.pages));
  entry = {.region = {}, .key = entry.key};
  free_indexes_.Push(index);
}

uint32_t Mmu::AddWindow(const ProtectionDomain& domain, WindowType type) {
  const uint32_t key = NewKey();
  entries_[key >> kVariantBits] = {
      .region = {.domain = &domain, .rights = {}}, .key = key, .window = type};
  return key;
}

Mmu::Entry* Mmu::FindWindow(const ProtectionDomain& domain, uint32_t key) {
  if (key >> kVariantBits >= entries_.size()) return nullptr;
  Entry& entry = entries_[key >> kVariantBits];
  return entry.window != WindowType::kNone && entry.region.domain == &domain ? &entry : nullptr;
}

void Mmu::Unbind(Entry& window) {
  if (window.holder != 0) --entries_[window.holder].windows;
  window.holder = 0;
  window.region = {.domain = window.region.domain, .rights = {}};
}

// A window of type 1 can be bound again, or to nothing. One of type 2 must be invalidated first.
bool Mmu::Bind(const Client& client, uint32_t key, const WindowBinding& binding) {
  Entry* const window = FindWindow(client.domain, key);
  if (window == nullptr) return false;
  if (window->window == WindowType::kType1 ? binding.zero_based
                                           : window->holder != 0 || binding.length == 0) {
    return false;
  }
  if (binding.length == 0) {
    Unbind(*window);
    window->key = key;
    return true;
  }

  if (!InUse(binding.region_key) || IsWindow(binding.region_key)) return false;
  const uint32_t index = binding.region_key >> kVariantBits;
  Entry& holder = entries_[index];
  const Region& region = holder.region;
  const AccessRights granted = {binding.rights};
  const bool writable = granted.Allow(Access::kRemoteWrite) || granted.Allow(Access::kRemoteAtomic);
  const std::optional<uint64_t> address = Locate(region, binding.address, binding.length);
  if (region.domain != &client.domain || !region.rights.Allow(Access::kBindWindow) ||
      (writable && !region.rights.Allow(Access::kLocalWrite)) || !address) {
    return false;
  }

  Unbind(*window);
  ++holder.windows;
  *window = {.region = {.domain = region.domain,
                        .address = *address,
                        .iova = binding.zero_based ? 0 : binding.address,
                        .length = binding.length,
                        .rights = granted,
                        .backing = region.backing,
                        .relaxed = region.relaxed},
             .key = key,
             .holder = index,
             .window = window->window,
             .qp = client.qp};
  return true;
}

bool Mmu::Invalidate(const Client& client, uint32_t key, bool by_peer) {
  Entry* const window = FindWindow(client.domain, key);
  if (window == nullptr || window->window != WindowType::kType2 || window->key != key ||
      (by_peer && window->holder != 0 && window->qp != client.qp)) {
    return false;
  }
  Unbind(*window);
  return true;
}

// The cache is tagged by registration, since a key comes round again and old lines must not hit.
Time Mmu::FetchTranslations(uint32_t key, uint64_t address, uint32_t length) {
  if (At(key).region.backing == Backing::kOnChip) return Time::zero();
  const Entry& entry = entries_[At(key).holder];
  const PageTable& pages = entry.pages;
  const uint64_t last = pages.IndexOf(address + length - 1) / kPagesPerLine;
  Time wait{};
  for (uint64_t line = pages.IndexOf(address) / kPagesPerLine; line <= last; ++line) {
    wait = std::max(wait, translations_.Fetch(line << 32 | entry.serial));
  }
  return wait;
}

Time Mmu::PageIn(uint32_t key, uint64_t address, uint32_t length, bool writing) {
  if (length == 0 || At(key).region.backing != Backing::kOnDemand) return Time::zero();
  const uint32_t holder = At(key).holder;
  return faults_->Need(holder, RangeOf(entries_[holder].pages, address, length), writing);
}

void Mmu::Map(uint32_t key, uint64_t address, uint32_t length, bool writable) {
  if (length == 0 || At(key).region.backing != Backing::kOnDemand) return;
  const uint32_t holder = At(key).holder;
  faults_->Map(holder, RangeOf(entries_[holder].pages, address, length), writable);
}

}  // namespace fauxnic
