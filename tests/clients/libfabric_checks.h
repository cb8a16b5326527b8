#pragma once

#include <sys/types.h>

#include <cstdio>
#include <cstdlib>
#include <source_location>

#include <rdma/fabric.h>

// These end a program that tests libfabric, and say where.
namespace fauxnic::test {

using Place = std::source_location;

inline void Expect(bool condition, const char* complaint, Place place = Place::current()) {
  if (condition) return;
  std::fprintf(stderr, "%s:%u: %s\n", place.file_name(), place.line(), complaint);
  std::exit(1);
}

inline void Check(ssize_t result, Place place = Place::current()) {
  Expect(result >= 0, fi_strerror(static_cast<int>(-result)), place);
}

}  // namespace fauxnic::test
