#pragma once

#include "verbs_shim/rma/unmap_log.h"

namespace fauxnic::rma {

// From the first call on, logs each range that the process is about to give up. The log is closed
// if that can't be done.
//
// The entry comes before the unmapping, so it is there before any thread can reuse the address.
// Nobody registers the range in between, since a region has no page that its callers don't own.
const UnmapLog& WatchUnmaps();

}  // namespace fauxnic::rma
