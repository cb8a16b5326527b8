#include "sim/sweep/folder.h"

#include <system_error>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "core/text_file.h"

namespace fauxnic {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPoints = "points";
constexpr const char* kState = ".fauxnic-sweep";
// A stamp of any other format matches nothing, so its point runs again.
constexpr const char* kStampFormat = "fauxnic stamp 1\n";

constexpr off_t kGateLock = 0;
constexpr off_t kMemberLock = 1;
constexpr off_t kLeaderLock = 2;
constexpr off_t kFirstPointLock = 3;
constexpr off_t kFirstCoreLock = kFirstPointLock + kMaxPoints;

absl::Status StatusOf(const std::error_code& error, const fs::path& path) {
  if (!error) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("cannot write ", path.string(), ": ", error.message()));
}

absl::Status MakeFolder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return StatusOf(error, path);
}

absl::Status Rename(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  return StatusOf(error, to);
}

// Whatever can't be removed gives its error when it is next written.
void Remove(const fs::path& file) {
  std::error_code ignored;
  fs::remove(file, ignored);
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// Empty if there is no such file.
std::string ContentOf(const fs::path& file) {
  constexpr size_t kLargest = 1 << 24;
  return ReadTextFile(file, kLargest).value_or("");
}

}  // namespace

SweepFolder::SweepFolder(fs::path path, const Plan& plan, std::unique_ptr<LockFile> locks)
    : path_(std::move(path)), state_(path_ / kState), plan_(plan), locks_(std::move(locks)) {}

absl::StatusOr<SweepFolder> SweepFolder::Open(const std::string& path, const Plan& plan) {
  if (path.empty()) return absl::InvalidArgumentError("--out: the folder's name is empty");
  const fs::path folder = path;
  // Another rank may be making them now, but it makes the state first.
  for (const char* name : {kPoints, kCsv, kReport}) {
    if (!Exists(folder / name) || Exists(folder / kState)) continue;
    return absl::AlreadyExistsError(
        absl::StrCat("--out: ", (folder / name).string(),
                     " is not from a sweep; move it, or choose another folder"));
  }
  for (const fs::path& part : {folder, folder / kState / "stamps", folder / kPoints}) {
    FAUXNIC_RETURN_IF_ERROR(MakeFolder(part));
  }
  FAUXNIC_ASSIGN_OR_RETURN(auto locks, LockFile::Open(folder / kState / "lock"));
  return SweepFolder(folder, plan, std::move(locks));
}

absl::StatusOr<SweepFolder::Lock> SweepFolder::CloseGate() const { return locks_->Take(kGateLock); }

absl::StatusOr<bool> SweepFolder::Join(bool leads) const {
  const bool first = !locks_->IsHeldByAnother(kMemberLock);
  if (first) {
    std::error_code error;
    fs::remove_all(state_ / "scratch", error);
    FAUXNIC_RETURN_IF_ERROR(StatusOf(error, state_ / "scratch"));
    FAUXNIC_RETURN_IF_ERROR(MakeFolder(state_ / "scratch"));
    FAUXNIC_RETURN_IF_ERROR(Replace(state_ / "running", plan_.identity));
  } else if (ContentOf(state_ / "running") != plan_.identity) {
    return absl::UnavailableError(absl::StrCat("--out: a sweep with other inputs is running in ",
                                               path_.string(),
                                               "; wait for it to end, or choose another folder"));
  }
  FAUXNIC_RETURN_IF_ERROR(locks_->Share(kMemberLock));
  if (leads) FAUXNIC_RETURN_IF_ERROR(locks_->Share(kLeaderLock));
  return first;
}

bool SweepFolder::HasLeader() const { return locks_->IsHeldByAnother(kLeaderLock); }

absl::StatusOr<SweepFolder::Lock> SweepFolder::ClaimPoint(const Point& point) const {
  return locks_->TryToTake(kFirstPointLock + (&point - plan_.points.data()));
}

// Should two cores ever get the same lock, one of them idles.
absl::StatusOr<SweepFolder::Lock> SweepFolder::ClaimCore(const std::string& core) const {
  constexpr size_t kCoreLocks = 1 << 30;
  return locks_->TryToTake(kFirstCoreLock +
                           static_cast<off_t>(std::hash<std::string>()(core) % kCoreLocks));
}

std::string SweepFolder::ResultOf(const Point& point) {
  return absl::StrCat(kPoints, "/", point.name, ".json");
}

fs::path SweepFolder::DraftOf(const fs::path& file) const {
  return state_ / "scratch" / file.filename().concat(".draft");
}

fs::path SweepFolder::StampOf(const Point& point) const { return state_ / "stamps" / point.name; }

fs::path SweepFolder::FailureFileOf(const Point& point) const {
  return state_ / "scratch" / (point.name + ".failed");
}

// With the result in it, a stamp can't vouch for a file that a crash or a person has damaged.
Fingerprint SweepFolder::FingerprintOf(const Point& point) const {
  Fingerprint fingerprint = point.inputs;
  fingerprint["the result file"] = HashOfFile(path_ / ResultOf(point)).value_or("missing");
  return fingerprint;
}

std::optional<std::vector<std::string>> SweepFolder::ChangesOf(const Point& point) const {
  const std::string stamp = ContentOf(StampOf(point));
  if (!point.validity.ok() || !stamp.starts_with(kStampFormat)) return std::nullopt;
  return ChangesSince(stamp, FingerprintOf(point));
}

bool SweepFolder::IsFinished(const Point& point) const {
  const auto changes = ChangesOf(point);
  return changes && changes->empty();
}

absl::Status SweepFolder::FailureOf(const Point& point) const {
  if (!point.validity.ok()) return point.validity;
  const std::string why = ContentOf(FailureFileOf(point));
  return why.empty() ? absl::OkStatus() : absl::AbortedError(why);
}

// A process of a sweep that was just killed may still have the old draft open.
absl::StatusOr<OutputFile> SweepFolder::OpenDraft(const fs::path& file) const {
  Remove(DraftOf(file));
  return OutputFile::Open("--out", DraftOf(file));
}

absl::Status SweepFolder::Replace(const fs::path& file, std::string_view text) const {
  {
    FAUXNIC_ASSIGN_OR_RETURN(const OutputFile draft, OpenDraft(file));
    FAUXNIC_RETURN_IF_ERROR(draft.Write(text));
  }
  return Rename(DraftOf(file), file);
}

void SweepFolder::RemoveResult(const Point& point) const {
  Remove(StampOf(point));
  Remove(path_ / ResultOf(point));
}

absl::StatusOr<OutputFile> SweepFolder::Begin(const Point& point) const {
  RemoveResult(point);
  return OpenDraft(ResultOf(point));
}

absl::Status SweepFolder::End(const Point& point, const absl::Status& outcome) const {
  const fs::path result = path_ / ResultOf(point);
  if (!outcome.ok()) {
    Remove(DraftOf(result));
    return Replace(FailureFileOf(point), std::string(outcome.message()));
  }
  FAUXNIC_RETURN_IF_ERROR(Rename(DraftOf(result), result));
  return Replace(StampOf(point), kStampFormat + TextOf(FingerprintOf(point)));
}

absl::Status SweepFolder::Report(std::string_view csv, std::string_view html) const {
  for (const Point& point : plan_.points) {
    if (!point.validity.ok()) RemoveResult(point);
  }
  FAUXNIC_RETURN_IF_ERROR(Replace(path_ / kCsv, csv));
  FAUXNIC_RETURN_IF_ERROR(Replace(path_ / kReport, html));
  return Replace(state_ / "reported", plan_.identity);
}

void SweepFolder::ForgetReport() const { Remove(state_ / "reported"); }

bool SweepFolder::IsReported() const { return ContentOf(state_ / "reported") == plan_.identity; }

}  // namespace fauxnic
