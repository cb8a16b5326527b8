#pragma once

#include <absl/status/statusor.h>

#include "traces/tools/cursor.h"
#include "traces/tools/import/draft.h"
#include "traces/tools/wording.h"
#include "transport/roce_codec.h"

namespace fauxnic::trace {

// The trace that a RoCEv2 capture implies. Its memory grows with the capture's connections and
// keys, and its lines wait in a temporary file.
class Import {
 public:
  static absl::StatusOr<Import> Of(const File& file, IcrcPolicy icrc);

  const Findings& findings() const { return findings_; }

  absl::Status Write(Sink& sink) const;

 private:
  Import() = default;

  Scenery scenery_;
  FilePtr draft_;
  Findings findings_;
};

}  // namespace fauxnic::trace
