#pragma once

#include <absl/status/status.h>

#include "sim/report/output_file.h"
#include "sim/trace_views/request_life.h"

namespace fauxnic {

// A CSV file with a row for each request.
class RequestTable {
 public:
  explicit RequestTable(const OutputFile& file);

  void Add(const QueueIdentity& queue, const RequestLife& life);
  absl::Status Finish() { return out_.Flush(); }

 private:
  TextWriter out_;
};

}  // namespace fauxnic
