#pragma once

#include <string>
#include <string_view>

#include <absl/status/status.h>

#include "core/observer.h"
#include "sim/report/output_file.h"
#include "sim/report/report.h"

namespace fauxnic {

// A field that a spreadsheet shows as this text, and never runs as a formula.
std::string CsvText(std::string_view text);

// The table of `--csv`.
absl::Status WriteFlowTable(const Report& report, const OutputFile& file);

// The table of `--frames`: each page of each region, as it is registered.
class FrameTable final : public Observer {
 public:
  explicit FrameTable(const OutputFile& file);

  void On(Time now, const event::RegionRegistered& event) override;
  using Observer::On;

  absl::Status Flush() { return out_.Flush(); }

 private:
  TextWriter out_;
};

}  // namespace fauxnic
