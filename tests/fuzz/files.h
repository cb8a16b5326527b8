#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/assignments.h"
#include "tests/fuzz/target.h"
#include "traces/line_source.h"

namespace fauxnic::fuzz {

// The files of tests/fuzz/`kind`/`target`, in the order of their names.
std::vector<std::filesystem::path> KeptFiles(std::string_view kind, const Target& target);
std::vector<std::string> SeedsOf(const Target& target);

std::string ContentOf(const std::filesystem::path& path);
void Put(const std::filesystem::path& path, std::string_view content);

std::shared_ptr<const trace::File> FileOf(const std::string& name, std::string_view content = "");
std::string ContentOf(const trace::File& file);

// An empty folder, which is the current one for as long as it lasts.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
  std::string path_ = std::filesystem::temp_directory_path() / "fauxnic-fuzz-XXXXXX";
};

// Whether any value, if it were a path, would lead out of that folder.
bool LeadsOutside(const std::vector<Assignment>& assignments);

}  // namespace fauxnic::fuzz
