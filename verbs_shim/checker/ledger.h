#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "verbs_shim/channel/checker.h"
#include "verbs_shim/checker/call_stacks.h"
#include "verbs_shim/checker/heap_watch.h"
#include "verbs_shim/checker/range_index.h"
#include "verbs_shim/checker/reporter.h"

namespace fauxnic::checker {

// How a process has given up some memory.
struct Departure {
  Range range;
  const char* how;  // As in "was unmapped".
  bool pages_gone;  // Otherwise the allocator still has them.
  uint64_t moment;  // What was registered or posted since is about its next use.
};

// Which of a process's memory the NIC may use, and for what. A context is known by its reporter.
class Ledger {
 public:
  // Locks the process's one ledger, and keeps errno.
  class Access {
   public:
    Access();
    ~Access();
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;

    Ledger* operator->() const;

   private:
    int error_before_;
  };

  // False until the first registration, and while this thread has access.
  static bool IsWatching();
  // A quick test, which may say yes in vain.
  static bool MayConcern(Range range);
  static uint64_t Moment();

  const Stack* Here() { return stacks_.Here(); }

  // ledger.cc
  void OnPosting(Reporter& context, const channel::Checker::Post& post);
  void OnPolled(const abi::WorkRingHeader& header, uint64_t position, uint8_t status, bool alone);
  void OnEmptied(const abi::WorkRingHeader& header);
  void OnClosed(const Reporter& context);

  // ledger_memory.cc
  void OnRegistered(Reporter& context, const channel::Checker::Region& region);
  void OnDeregistered(const Reporter& context, uint32_t key);
  bool Concerns(Range range) const;
  bool AwaitsData(Range range) const;
  void OnDeparture(const Departure& departure);
  void OnFreed(Range block, bool unmapped, uint64_t moment);
  void OnTrimmed() { NoteDropped(kept_.TakeAllDropped()); }
  // The allocator is not to have it yet. Returns the blocks that it now may.
  std::vector<Range> OnWithheld(Range block, uint64_t moment);

 private:
  struct Loss {
    Departure departure;
    const Stack* at;
  };
  struct Registration {
    Reporter* context;
    channel::Checker::Region region;
    const Stack* made_at;
    uint64_t moment;
    std::optional<RangeIndex<Registration>::Place> place = {};  // If it is pinned.
    std::vector<Loss> losses = {};
  };
  struct Request;
  struct Use {
    Range range;
    uint32_t key;
    RangeIndex<Request>::Place place;
  };
  struct Mishap {
    channel::Flaw flaw;
    Range range;
    const char* how;
    const Stack* at;
  };
  struct Request {
    std::string Name() const;
    // The NIC writes its buffer.
    bool fetches() const;
    bool IsSureToLand() const;

    Reporter* context;
    const abi::WorkRingHeader* queue;
    const char* queue_kind;
    uint32_t qp;
    uint64_t id;
    const abi::SendEntry* send;
    const Stack* posted_at;
    uint64_t moment;
    std::vector<Use> uses = {};
    uint64_t fingerprint = 0;  // 0 if it has none, or the NIC may change its buffer for another.
    std::optional<Mishap> mishap = {};
  };
  struct Queue {
    const Reporter* context = nullptr;
    bool sends = false;
    std::map<uint64_t, Request> requests;  // By position.
  };

  static uint64_t NextMoment(Range of_interest = {});
  static uint64_t FingerprintOf(const Request& request);
  static void ReportMishap(const Request& request);
  static void CheckUnchanged(const Request& request);
  static void CheckRegistration(const Request& request, const Registration& registration,
                                Range range);
  static void NoteLoss(Registration& registration, const Loss& loss);

  RangeIndex<Request>& IndexOf(const Request& request) {
    return request.fetches() ? written_ : read_;
  }
  void CheckOverlaps(Request& request, Range range, channel::Checker::Order order);
  bool Retire(Queue& queue, std::map<uint64_t, Request>::iterator entry, uint8_t status);
  void RetireWhatIsDone();
  void NoteDropped(const std::vector<KeptPages::Dropped>& runs);
  // To the requests that were posted before it, and that use this key if there is one.
  void NoteMishap(const Mishap& mishap, uint64_t moment, const Registration* through);

  CallStacks stacks_;
  std::map<std::pair<const Reporter*, uint32_t>, Registration> registrations_;
  RangeIndex<Registration> pinned_;
  std::unordered_map<const abi::WorkRingHeader*, Queue> queues_;
  std::unordered_set<const abi::WorkRingHeader*> sending_;  // Those with requests of a send queue.
  RangeIndex<Request> read_;
  RangeIndex<Request> written_;
  Quarantine quarantine_;
  KeptPages kept_;
};

}  // namespace fauxnic::checker
