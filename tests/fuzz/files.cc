#include "tests/fuzz/files.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "verbs_shim/channel/socket.h"

namespace fauxnic::fuzz {

namespace fs = std::filesystem;

std::vector<fs::path> KeptFiles(std::string_view kind, const Target& target) {
  const fs::path folder = fs::path(FUZZ_FOLDER) / kind / target.name;
  if (!fs::exists(folder)) return {};
  std::vector<fs::path> files(fs::directory_iterator(folder), {});
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> SeedsOf(const Target& target) {
  std::vector<std::string> seeds;
  if (target.make_seeds != nullptr) seeds = target.make_seeds();
  for (const fs::path& file : KeptFiles("seeds", target)) seeds.push_back(ContentOf(file));
  return seeds;
}

std::string ContentOf(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  Check(file.is_open(), "cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void Put(const fs::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content << std::flush;
  Check(file.good(), "cannot write " + path.string());
}

std::shared_ptr<const trace::File> FileOf(const std::string& name, std::string_view content) {
  UniqueFd file = channel::FileHolding(content);
  Check(static_cast<bool>(file), "cannot make a file");
  return std::make_shared<const trace::File>(file.Release(), name);
}

std::string ContentOf(const trace::File& file) {
  struct stat status{};
  Check(fstat(file.fd(), &status) == 0, "cannot measure " + file.name());
  return channel::TextOfFile(file.fd(), status.st_size);
}

ScratchFolder::ScratchFolder() {
  Check(mkdtemp(path_.data()) != nullptr, "cannot make " + path_);
  fs::current_path(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::current_path(before_, ignored);
  fs::remove_all(path_, ignored);
}

bool LeadsOutside(const std::vector<Assignment>& assignments) {
  return std::ranges::any_of(assignments, [](const Assignment& one) {
    return one.value.starts_with('/') || one.value.starts_with("..") ||
           one.value.find("/..") != std::string::npos || LeadsOutside(one.members);
  });
}

}  // namespace fauxnic::fuzz
