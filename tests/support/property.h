#pragma once

#include <cstdint>
#include <cstdlib>

#include <rapidcheck.h>

namespace fauxnic::test {

// The cases are the same in each run, unless RC_PARAMS="seed=N max_success=N" asks for others.
template <typename Property>
bool AlwaysHolds(const Property& property) {
  setenv("RC_PARAMS", "seed=1 max_success=300", 0);
  return rc::check(property);
}

// It has all 64 bits from the first case on. A smaller seed gives no simpler case, so it isn't
// shrunk.
inline rc::Gen<uint64_t> AnySeed() {
  return rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>()));
}

}  // namespace fauxnic::test
