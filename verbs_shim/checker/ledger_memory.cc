// The ledger's lock, its registrations, and the memory that a process gives up.

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <mutex>

#include "verbs_shim/checker/ledger.h"

namespace fauxnic::checker {
namespace {

using channel::Flaw;

constexpr size_t kMostLosses = 4096;  // Separate ones, of one registration.
constexpr const char* kFreed = "was freed";

constinit std::mutex mutex;
constinit Ledger* the_ledger = nullptr;  // Never destroyed, since other threads may outlive `exit`.
constinit thread_local bool has_access = false;
constinit bool is_parents = false;
constinit std::atomic<uint64_t> moments = 0;
// Around all that has ever been of interest.
constinit std::atomic<uint64_t> lowest = UINT64_MAX;
constinit std::atomic<uint64_t> highest = 0;

// A child has none of its parent's registrations.
void StartAfreshInChild() {
  is_parents = true;
  lowest = UINT64_MAX;
  highest = 0;
  has_access = false;
  mutex.unlock();
}

// Other handlers may free memory while we have the lock.
__attribute__((constructor)) void PrepareForForks() {
  pthread_atfork(
      [] {
        has_access = true;
        mutex.lock();
      },
      [] {
        mutex.unlock();
        has_access = false;
      },
      StartAfreshInChild);
}

Flaw FlawOf(const Departure& departure) {
  return departure.pages_gone ? Flaw::kStaleRegistration : Flaw::kFreedRegistration;
}

std::string WhatBecameOf(const channel::Checker::Region& region, const Departure& departure) {
  return "key " + Hex(region.key) + ", whose memory " + departure.how +
         " after its registration; " +
         (departure.pages_gone ? "hardware would use the old pages"
                               : "that works only while the allocator keeps the pages");
}

}  // namespace

Ledger::Access::Access() : error_before_(errno) {
  has_access = true;
  mutex.lock();
  if (std::exchange(is_parents, false)) delete std::exchange(the_ledger, nullptr);
  if (the_ledger == nullptr) the_ledger = new Ledger;
}

Ledger::Access::~Access() {
  mutex.unlock();
  has_access = false;
  errno = error_before_;
}

Ledger* Ledger::Access::operator->() const { return the_ledger; }

bool Ledger::IsWatching() { return highest.load(std::memory_order_relaxed) != 0 && !has_access; }

bool Ledger::MayConcern(Range range) { return !range.Within({lowest, highest}).empty(); }

uint64_t Ledger::Moment() { return moments; }

uint64_t Ledger::NextMoment(Range of_interest) {
  if (!of_interest.empty()) {
    lowest = std::min(lowest.load(), of_interest.begin);
    highest = std::max(highest.load(), of_interest.end);
  }
  return ++moments;
}

void Ledger::OnRegistered(Reporter& context, const channel::Checker::Region& region) {
  if (const auto earlier = registrations_.find({&context, region.key});
      earlier != registrations_.end()) {
    if (const auto& place = earlier->second.place) pinned_.Remove(*place);
  }
  const Range range =
      region.pinned ? Range{region.address, region.address + region.length} : Range{};
  Registration& registration = registrations_[{&context, region.key}] =
      Registration{&context, region, Here(), NextMoment(range)};
  if (region.pinned) registration.place = pinned_.Add(range, registration);
}

void Ledger::OnDeregistered(const Reporter& context, uint32_t key) {
  const auto found = registrations_.find({&context, key});
  if (found == registrations_.end()) return;
  const Registration& registration = found->second;
  const Range range =
      Range::Of(reinterpret_cast<void*>(registration.region.address), registration.region.length);
  NoteMishap({Flaw::kBufferDeregistered, range, "was deregistered", Here()}, Moment(),
             &registration);
  if (registration.place) pinned_.Remove(*registration.place);
  registrations_.erase(found);
  if (!Concerns(range)) kept_.Forget(range);
}

void Ledger::CheckRegistration(const Request& request, const Registration& registration,
                               Range range) {
  const Loss* worst = nullptr;
  for (const Loss& loss : registration.losses) {
    if (!range.Within(loss.departure.range).empty() &&
        (worst == nullptr || !worst->departure.pages_gone))
      worst = &loss;
  }
  if (worst == nullptr) return;
  request.context->Report(FlawOf(worst->departure),
                          {{"posted at", request.posted_at},
                           {"registered at", registration.made_at},
                           {"given up at", worst->at}},
                          [&] {
                            return request.Name() + " uses " +
                                   TextOf(range.Within(worst->departure.range)) + " through " +
                                   WhatBecameOf(registration.region, worst->departure);
                          });
}

bool Ledger::Concerns(Range range) const {
  bool found = false;
  const auto note = [&found](const auto& /*item*/, Range /*overlap*/) {
    found = true;
    return false;
  };
  pinned_.ForEachIn(range, note);
  read_.ForEachIn(range, note);
  written_.ForEachIn(range, note);
  return found;
}

bool Ledger::AwaitsData(Range range) const {
  bool found = false;
  written_.ForEachIn(range, [&found](const Request& request, Range /*overlap*/) {
    found = request.context->Wants(Flaw::kBufferFreed);
    return !found;
  });
  return found;
}

// Giving memory up ahead of its registration is harmless until somebody uses that.
void Ledger::NoteLoss(Registration& registration, const Loss& loss) {
  const Departure& departure = loss.departure;
  const channel::Checker::Region& region = registration.region;
  const auto covers = [](const Loss& one, const Loss& other) {
    return one.departure.pages_gone >= other.departure.pages_gone &&
           one.departure.range.Contains(other.departure.range);
  };
  if (std::ranges::any_of(registration.losses, [&](const Loss& old) { return covers(old, loss); }))
    return;
  std::erase_if(registration.losses, [&](const Loss& old) { return covers(loss, old); });
  if (registration.losses.size() == kMostLosses) return;
  registration.losses.push_back(loss);
  if (!region.remote || !registration.context->Wants(FlawOf(departure))) return;
  registration.context->Send({.flaw = FlawOf(departure),
                              .when = channel::Report::When::kIfAPeerUses,
                              .key = region.key,
                              .iova = region.iova + departure.range.begin - region.address,
                              .length = departure.range.length()},
                             WhatBecameOf(region, departure),
                             {{"registered at", registration.made_at}, {"given up at", loss.at}});
}

void Ledger::OnDeparture(const Departure& departure) {
  if (!Concerns(departure.range)) return;
  const Stack* const here = Here();
  pinned_.ForEachIn(departure.range, [&](Registration& registration, Range overlap) {
    // A block within a larger registration is a pool's, whose pages serve on.
    const bool lost = departure.pages_gone || overlap.length() == registration.region.length;
    if (lost && registration.moment <= departure.moment) {
      NoteLoss(registration,
               {{overlap, departure.how, departure.pages_gone, departure.moment}, here});
    }
    return true;
  });
  NoteMishap({Flaw::kBufferFreed, departure.range, departure.how, here}, departure.moment, nullptr);
}

void Ledger::OnFreed(Range block, bool unmapped, uint64_t moment) {
  OnDeparture({block, kFreed, unmapped, moment});
  if (!unmapped) {
    pinned_.ForEachIn(block, [&](const Registration& /*registration*/, Range overlap) {
      kept_.Add(overlap, moment);
      return true;
    });
  }
  NoteDropped(kept_.TakeDroppedNear(block.begin));
}

std::vector<Range> Ledger::OnWithheld(Range block, uint64_t moment) {
  OnDeparture({block, kFreed, false, moment});
  return quarantine_.Add(block, [this](Range held) { return AwaitsData(held); });
}

void Ledger::NoteDropped(const std::vector<KeptPages::Dropped>& runs) {
  for (const auto& [pages, freed_at] : runs) OnDeparture({pages, kFreed, true, freed_at});
}

// Programs often end by freeing the buffers of requests that will never complete, so it is the
// completion that tells. But the data of a read is sure to come, and may crash the program first.
void Ledger::NoteMishap(const Mishap& mishap, uint64_t moment, const Registration* through) {
  const auto note = [&](Request& request, Range overlap) {
    const auto uses_key = [&](const Use& use) { return use.key == through->region.key; };
    const bool unaffected = through != nullptr && (request.context != through->context ||
                                                   std::ranges::none_of(request.uses, uses_key));
    if (request.moment > moment || request.mishap || unaffected) return true;
    request.mishap = {mishap.flaw, overlap, mishap.how, mishap.at};
    if (request.IsSureToLand()) ReportMishap(request);
    return true;
  };
  read_.ForEachIn(mishap.range, note);
  written_.ForEachIn(mishap.range, note);
}

}  // namespace fauxnic::checker
