#pragma once

#include <algorithm>
#include <exception>
#include <iostream>
#include <string>

#include <fauxnic/testing_matchers.h>
#include <fauxnic/testing_testbed.h>
#include <gtest/gtest.h>

// A GoogleTest fixture for code that calls verbs. docs/testing.md is the manual.
namespace fauxnic::testing {

// Gives the test a fabric of its own, from before the members of a derived fixture are made until
// they are gone. A helper that can't do its job throws, which fails the test.
class FabricTest : public ::testing::Test, public Testbed {
 protected:
  explicit FabricTest(const FabricOptions& options = {}) : Testbed(Skip) { Begin(options); }
  ~FabricTest() override { End(); }

  // Replaces the fabric. What was made on the old one must be gone.
  void Restart(const FabricOptions& options) {
    End();
    Begin(options);
  }

  // Skips the rest of the test on hardware.
  static void NeedModel() {
    if (!on_model()) Skip("this test");
  }

 private:
  // GoogleTest takes the exception for a result that has been reported.
  static void Skip(const std::string& what) {
    [&] { GTEST_SKIP() << what << " needs the model"; }();
    throw ::testing::AssertionException({::testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
  }

  void Begin(const FabricOptions& options) {
    constexpr size_t kLongestName = 150;
    const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
    std::string name = std::string(test.test_suite_name()) + "." + test.name();
    std::replace(name.begin(), name.end(), '/', '-');
    Start(options, ::testing::TempDir() + name.substr(0, kLongestName));
  }

  // An exception from a derived fixture's constructor hasn't been reported yet.
  void End() {
    const Ending ending = Stop(HasFailure() || (std::uncaught_exceptions() > 0 && !IsSkipped()));
    if (!ending.failure.empty()) ADD_FAILURE() << ending.failure;
    if (ending.trace.empty()) return;
    std::cout << "fauxnic: this test's trace is " << ending.trace << "\n" << std::flush;
    RecordProperty("fauxnic_trace", ending.trace);
  }
};

}  // namespace fauxnic::testing
