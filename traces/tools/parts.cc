#include "traces/tools/parts.h"

#include <algorithm>

namespace fauxnic::trace {

PartSet Closure(const Parts& parts, std::vector<PartId> roots) {
  PartSet closure;
  while (!roots.empty()) {
    const PartId id = roots.back();
    roots.pop_back();
    if (id == kNoPart || !closure.insert(id).second) continue;
    const auto& needs = parts.at(id).needs;
    roots.insert(roots.end(), needs.begin(), needs.end());
  }
  return closure;
}

std::vector<Record> Excerpt(const Parts& parts, const PartSet& closure) {
  std::vector<const Part::Line*> lines;
  for (const PartId id : closure) {
    for (const Part::Line& line : parts.at(id).lines) lines.push_back(&line);
  }
  std::ranges::sort(lines, {}, &Part::Line::position);

  std::vector<Record> records;
  records.reserve(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    Record& record = records.emplace_back(lines[i]->record);
    // A chain of requests ends where it has lost a link.
    const bool is_followed =
        i + 1 < lines.size() && lines[i + 1]->position == lines[i]->position + 1;
    if (auto* request = std::get_if<PostSend>(&record.body)) request->more &= is_followed;
  }
  return records;
}

}  // namespace fauxnic::trace
