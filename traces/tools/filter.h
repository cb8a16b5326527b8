#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "traces/census.h"

namespace fauxnic::trace {

// Whether the line tells of a failure: a call's, a request's, a connection's or the device's.
bool IsError(const Record& record);

// Every "op" that a line may have.
std::vector<std::string> OpNames();

// A line must meet every condition, and a list is met by any of its entries.
struct Filter {
  bool Passes(const Record& record, const Census& census, const Meaning& meaning) const;

  std::vector<uint64_t> qps;  // Handles.
  std::vector<uint64_t> qpns;
  std::vector<uint64_t> processes;
  std::vector<std::string> ops;
  bool errors_only = false;
  Time from{};
  Time until = kNever;
};

}  // namespace fauxnic::trace
