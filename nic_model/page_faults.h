#pragma once

#include <cstdint>
#include <map>

#include "core/fifo.h"
#include "core/simulation.h"
#include "nic_model/profile.h"
#include "nic_model/resources.h"

namespace fauxnic {

// Page numbers from `first` up to `end`.
struct PageRange {
  uint64_t first = 0;
  uint64_t end = 0;
};

// Keeps runs of pages, so that a terabyte takes no more memory than a page.
class PageSet {
 public:
  // Returns how many are new.
  uint64_t Add(PageRange pages);

 private:
  std::map<uint64_t, uint64_t> ends_;  // By the first page. No two runs touch.
};

// Which pages of on-demand regions the NIC has, and when it will have the rest. The host serves one
// fault at a time, and never takes a page back.
class PageFaults {
 public:
  PageFaults(Simulation& simulation, const Profile::Host& host)
      : simulation_(simulation), host_(host) {}

  // When the pages will be there, having asked for any that aren't. A page that came for reading
  // is asked for again for writing.
  Time Need(uint32_t region, PageRange pages, bool writing);
  // Has them at once, without a fault. Returns how many were missing.
  uint64_t Map(uint32_t region, PageRange pages, bool writable);
  void Forget(uint32_t region) { regions_.erase(region); }

 private:
  struct Fault {
    PageRange pages;
    Time served_at{};
  };
  struct Mapped {
    PageSet readable;
    PageSet writable;
    Fifo<Fault> under_way;
  };

  Simulation& simulation_;
  const Profile::Host& host_;
  Server handler_;
  std::map<uint32_t, Mapped> regions_;
};

}  // namespace fauxnic
