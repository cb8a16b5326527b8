#include "sim/lab/study.h"

#include <map>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace fauxnic {

std::optional<Estimate> RunGroup::Mean(
    const std::function<Figure(const Figures&)>& figure_of) const {
  std::vector<double> samples;
  for (const Figures* result : results) {
    if (const Figure figure = figure_of(*result)) samples.push_back(*figure);
  }
  return EstimateMean(samples);
}

std::string RunGroup::Outcomes() const {
  std::map<std::string, size_t> counts;
  for (const Study::Run* run : runs) ++counts[run->outcome()];
  if (counts.size() == 1) return counts.begin()->first;
  return absl::StrJoin(counts, ", ", [](std::string* text, const auto& count) {
    absl::StrAppend(text, count.second, " ", count.first);
  });
}

std::vector<RunGroup> GroupsOf(const Study& study) {
  std::vector<RunGroup> groups;
  std::map<std::vector<std::string>, size_t> places;
  for (const Study::Run& run : study.runs) {
    const auto [place, is_new] = places.try_emplace(run.values, groups.size());
    if (is_new) groups.push_back({.values = run.values, .runs = {}, .results = {}});
    RunGroup& group = groups[place->second];
    group.runs.push_back(&run);
    if (run.figures.ok()) group.results.push_back(&*run.figures);
  }
  return groups;
}

}  // namespace fauxnic
