#pragma once

#include <gtest/gtest.h>

#include "tests/support/cm_peer.h"
#include "tests/support/stepped_fabric.h"

// For tests of stock librdmacm. It keeps a process to one host, so other hosts are other programs.
namespace fauxnic::test {

inline constexpr const char* kHere = "127.0.0.1";
inline constexpr Time kOneRetry = 5s;

// Reasons for a rejection.
inline constexpr int kNoSuchService = 8;
inline constexpr int kStaleConnection = 10;
inline constexpr int kConsumerReject = 28;

class RdmaCm : public testing::Test {
 protected:
  RdmaCm() { stepped_fabric::Reset(); }
};

}  // namespace fauxnic::test
