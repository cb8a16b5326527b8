#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "traces/tools/causes.h"
#include "traces/tools/interleaver.h"
#include "traces/tools/wording.h"
#include "traces/writer.h"

namespace fauxnic::trace {

// Makes one trace of several, whose clocks needn't agree. Its memory grows with their objects.
class Merger {
 public:
  // It reads them all, to pair their queue pairs and to align their clocks.
  static absl::StatusOr<Merger> Plan(std::vector<FilePtr> files);

  // Those of the first trace that has any.
  const std::map<std::string, std::string>& settings() const { return settings_; }

  absl::StatusOr<Findings> Write(Sink& sink);

 private:
  struct Clock {
    Time start{};  // Its first line's time.
    Time offset{};
    // What causality says of the offset. Under drift the two may cross.
    std::optional<Time> least;
    std::optional<Time> most;
  };

  explicit Merger(std::vector<FilePtr> files);

  absl::Status Enrol(uint32_t trace);
  absl::Status EnrolLine(uint32_t trace, const Cursor& cursor);
  absl::Status AlignClocks();
  void WarnOfMisfits(uint64_t contradictions);
  void NotePairing(uint32_t trace, const Cursor& cursor);
  bool AgreeOnPsn(const Object& qp, Directory::QpId peer) const;
  std::string Describe(uint32_t trace, Time delay, Time correction) const;

  std::vector<FilePtr> files_;
  std::map<std::string, std::string> settings_;
  Directory directory_;
  Prospects prospects_;
  std::vector<Clock> clocks_;
  std::vector<std::map<uint32_t, uint32_t>> processes_;  // Each trace's, with their new numbers.
  uint32_t process_count_ = 0;
  Handle contexts_ = 0;
  std::map<uint32_t, Destination> places_;                    // Of the hosts.
  std::map<Directory::QpId, std::set<uint32_t>> first_psns_;  // Of each one's connections.

  std::set<std::pair<Directory::QpId, Directory::QpId>> pairs_;
  std::string pairs_text_;
  uint64_t unpaired_ = 0;
  std::optional<std::string> mismatch_;  // The first pair that disagrees on a PSN.
  Findings findings_;
};

}  // namespace fauxnic::trace
