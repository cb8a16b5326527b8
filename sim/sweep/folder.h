#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>

#include "sim/report/output_file.h"
#include "sim/sweep/lock_file.h"
#include "sim/sweep/plan.h"

namespace fauxnic {

// The folder of --out. It is all that a sweep's processes share, and all that one leaves for the
// next. Every file arrives by a rename, so a process may be killed at any moment.
//
//   points/NAME.json, results.csv, report.html    are for the user
//   .fauxnic-sweep/lock
//   .fauxnic-sweep/stamps/NAME    the fingerprint of a result and its inputs
//   .fauxnic-sweep/running        the identity of the plan that is at work here, or last was
//   .fauxnic-sweep/reported       that of the plan that the CSV and the report are of
//   .fauxnic-sweep/scratch/       drafts and failures, which the next sweep starts by removing
class SweepFolder {
 public:
  using Lock = LockFile::Lock;

  static constexpr const char* kCsv = "results.csv";
  static constexpr const char* kReport = "report.html";

  // Makes it if need be, but takes none in which a sweep would overwrite someone else's file. The
  // plan must outlive it.
  static absl::StatusOr<SweepFolder> Open(const std::string& path, const Plan& plan);

  const std::filesystem::path& path() const { return path_; }

  // Keeps other processes from joining and from reporting.
  absl::StatusOr<Lock> CloseGate() const;
  // Behind the gate. Returns whether it is the first at work, and refuses to join another plan.
  absl::StatusOr<bool> Join(bool leads) const;
  bool HasLeader() const;

  // Null if another process has it.
  absl::StatusOr<Lock> ClaimPoint(const Point& point) const;
  absl::StatusOr<Lock> ClaimCore(const std::string& core) const;

  // From the folder.
  static std::string ResultOf(const Point& point);
  // What has changed since its result was made, if there ever was one.
  std::optional<std::vector<std::string>> ChangesOf(const Point& point) const;
  bool IsFinished(const Point& point) const;
  // Why it can't run, or failed to.
  absl::Status FailureOf(const Point& point) const;

  // For a point that is claimed. Its old result goes, and a draft is opened for the new one.
  absl::StatusOr<OutputFile> Begin(const Point& point) const;
  absl::Status End(const Point& point, const absl::Status& outcome) const;

  // Behind the gate.
  absl::Status Report(std::string_view csv, std::string_view html) const;
  void ForgetReport() const;
  bool IsReported() const;

 private:
  SweepFolder(std::filesystem::path path, const Plan& plan, std::unique_ptr<LockFile> locks);

  std::filesystem::path DraftOf(const std::filesystem::path& file) const;
  std::filesystem::path StampOf(const Point& point) const;
  std::filesystem::path FailureFileOf(const Point& point) const;
  Fingerprint FingerprintOf(const Point& point) const;
  absl::StatusOr<OutputFile> OpenDraft(const std::filesystem::path& file) const;
  absl::Status Replace(const std::filesystem::path& file, std::string_view text) const;
  void RemoveResult(const Point& point) const;

  std::filesystem::path path_;
  std::filesystem::path state_;
  const Plan& plan_;
  std::unique_ptr<LockFile> locks_;
};

}  // namespace fauxnic
