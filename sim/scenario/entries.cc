#include "sim/scenario/entries.h"

#include <algorithm>
#include <array>
#include <map>

#include <absl/strings/str_cat.h>

#include "core/schema.h"
#include "core/status_macros.h"

namespace fauxnic {
namespace {

constexpr std::array kTables = {"flow", "workload", "group"};

bool IsTable(const std::string& word) { return std::ranges::find(kTables, word) != kTables.end(); }

bool IsEntry(const Assignment& assignment) {
  return assignment.kind == Assignment::Kind::kEntry && IsTable(assignment.key);
}

// Returns the entries with their names, and as yet without assignments.
std::vector<Entry> Declare(const std::vector<Assignment>& assignments) {
  std::vector<Entry> entries;
  std::map<std::string, size_t> in_table;
  std::map<std::string, std::vector<size_t>> unnamed_by_kind;
  for (const Assignment& header : assignments) {
    if (!IsEntry(header)) continue;
    const size_t index = in_table[header.key]++;
    Entry entry{header.key, index, absl::StrCat(header.key, index), header.origin, header.members};
    const Assignment* kind = entry.Find("kind");
    if (const Assignment* name = entry.Find("name")) {
      entry.name = name->value;
    } else if (kind != nullptr && entry.table == "workload") {
      unnamed_by_kind[kind->value].push_back(entries.size());
    }
    entry.assignments.clear();
    entries.push_back(std::move(entry));
  }
  for (const auto& [kind, places] : unnamed_by_kind) {
    for (const size_t place : places) {
      Entry& entry = entries[place];
      entry.name = places.size() == 1 ? kind : absl::StrCat(kind, "-", entry.index);
    }
  }
  return entries;
}

absl::StatusOr<Entry*> Select(std::vector<Entry>& entries, const std::string& table,
                              const std::string& selector, const std::string& origin) {
  Entry* found = nullptr;
  std::vector<std::string> names;
  for (Entry& entry : entries) {
    if (entry.table != table) continue;
    names.push_back(entry.name);
    if (entry.name != selector && std::to_string(entry.index) != selector) continue;
    if (found != nullptr) {
      return RefuseAt(origin, absl::StrCat(table, ".", selector, " could be the entry at ",
                                           found->origin, " or the one at ", entry.origin));
    }
    found = &entry;
  }
  if (found != nullptr) return found;
  return RefuseAt(
      origin,
      absl::StrCat("there is no ", table, " \"", selector, "\"; ",
                   names.empty() ? "each begins with [[" + table + "]]"
                                 : "did you mean \"" + NearestSpelling(selector, names) + "\"?"));
}

// A name may hold dots, but an entry's own keys don't.
absl::Status Deliver(Assignment assignment, const std::string& table, std::vector<Entry>& entries) {
  const size_t last_dot = assignment.key.rfind('.');
  if (last_dot == std::string::npos || last_dot == table.size()) {
    return RefuseAt(assignment.origin,
                    assignment.file.empty()
                        ? absl::StrCat("\"", assignment.key, "\" must be ", table, ".NAME.KEY")
                        : absl::StrCat("there can be many ", table, "s, so each begins with [[",
                                       table, "]], in double brackets"));
  }
  const std::string selector = assignment.key.substr(table.size() + 1, last_dot - table.size() - 1);
  FAUXNIC_ASSIGN_OR_RETURN(Entry* const entry, Select(entries, table, selector, assignment.origin));
  assignment.key.erase(0, last_dot + 1);
  entry->assignments.push_back(std::move(assignment));
  return absl::OkStatus();
}

absl::Status SettleNames(std::vector<Entry>& entries) {
  std::map<std::string, std::string> origins;
  for (Entry& entry : entries) {
    const Assignment* given = entry.Find("name");
    const std::string& origin = given != nullptr ? given->origin : entry.origin;
    if (given != nullptr) entry.name = given->value;
    const auto is_control = [](unsigned char letter) { return letter < ' '; };
    if (given != nullptr && (entry.name.empty() || std::ranges::any_of(entry.name, is_control))) {
      return RefuseAt(origin, "a name can't be empty, or hold control characters");
    }
    if (const auto [other, fresh] = origins.emplace(entry.name, origin); !fresh) {
      return RefuseAt(origin, absl::StrCat("the name \"", entry.name, "\" is already taken, at ",
                                           other->second));
    }
  }
  return absl::OkStatus();
}

}  // namespace

const Assignment* Entry::Find(std::string_view key) const {
  const auto last =
      std::find_if(assignments.rbegin(), assignments.rend(),
                   [&](const Assignment& assignment) { return assignment.key == key; });
  return last == assignments.rend() ? nullptr : &*last;
}

absl::StatusOr<Document> SortIntoEntries(const std::vector<Assignment>& assignments) {
  std::vector<Entry> entries = Declare(assignments);
  std::vector<Assignment> settings;
  auto next = entries.begin();
  for (const Assignment& assignment : assignments) {
    const std::string first = assignment.key.substr(0, assignment.key.find('.'));
    if (IsEntry(assignment)) {
      std::ranges::copy(assignment.members, std::back_inserter(next++->assignments));
    } else if (IsTable(first)) {
      FAUXNIC_RETURN_IF_ERROR(Deliver(assignment, first, entries));
    } else {
      for (const char* table : kTables) {
        if (!Resembles(first, table)) continue;
        return RefuseAt(assignment.origin, absl::StrCat("unknown table \"", first,
                                                        "\"; did you mean \"", table, "\"?"));
      }
      settings.push_back(assignment);
    }
  }
  Document sorted{.entries = {}, .groups = {}, .settings = std::move(settings)};
  for (Entry& entry : entries) {
    (entry.table == "group" ? sorted.groups : sorted.entries).push_back(std::move(entry));
  }
  FAUXNIC_RETURN_IF_ERROR(SettleNames(sorted.entries));
  FAUXNIC_RETURN_IF_ERROR(SettleNames(sorted.groups));
  return sorted;
}

}  // namespace fauxnic
