#pragma once

#include <absl/status/status.h>

#include "traces/reader.h"
#include "traces/tools/import/draft.h"
#include "traces/writer.h"

namespace fauxnic::trace {

// Writes the objects that a draft needs, and then its lines, with receives posted ahead of their
// messages. Each host is a process, and each queue pair a thread. Every lane must have its reverse.
absl::Status Stage(const Scenery& scenery, Reader& draft, Sink& sink);

}  // namespace fauxnic::trace
