#include "nic_model/page_faults.h"

#include <algorithm>
#include <iterator>

namespace fauxnic {

uint64_t PageSet::Add(PageRange pages) {
  auto run = ends_.upper_bound(pages.first);
  if (run != ends_.begin() && std::prev(run)->second >= pages.first) --run;
  if (run != ends_.end() && run->first <= pages.first && run->second >= pages.end) return 0;

  uint64_t known = 0;
  for (; run != ends_.end() && run->first <= pages.end; run = ends_.erase(run)) {
    known += run->second - run->first;
    pages = {std::min(pages.first, run->first), std::max(pages.end, run->second)};
  }
  ends_.emplace(pages.first, pages.end);
  return pages.end - pages.first - known;
}

uint64_t PageFaults::Map(uint32_t region, PageRange pages, bool writable) {
  Mapped& mapped = regions_[region];
  const uint64_t unreadable = mapped.readable.Add(pages);
  return writable ? mapped.writable.Add(pages) : unreadable;
}

Time PageFaults::Need(uint32_t region, PageRange pages, bool writing) {
  const Time now = simulation_.now();
  Fifo<Fault>& faults = regions_[region].under_way;
  while (!faults.empty() && faults.front().served_at <= now) faults.DropFront();

  if (const uint64_t missing = Map(region, pages, writing); missing > 0) {
    simulation_.Emit(event::PageFault{});
    const Time work =
        host_.page_fault + (host_.page_fault_per_page * static_cast<int64_t>(missing));
    faults.Push({.pages = pages, .served_at = handler_.Serve(now, work)});
  }
  for (size_t i = faults.size(); i-- > 0;) {
    const Fault& fault = faults[i];
    if (fault.pages.first < pages.end && pages.first < fault.pages.end) return fault.served_at;
  }
  return now;
}

}  // namespace fauxnic
