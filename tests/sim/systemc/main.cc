#include <string>
#include <tuple>

#include <gtest/gtest.h>

#include "tests/support/systemc_fixture.h"

// CTest names one test at a time. Run by hand, this gives each a process.
int sc_main(int argc, char** argv) {
  const bool all = argc == 1;
  testing::InitGoogleTest(&argc, argv);
  if (!all) return RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  bool passed = true;
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *tests.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      GTEST_FLAG_SET(filter, std::string(suite.name()) + "." + suite.GetTestInfo(j)->name());
      passed &= fauxnic::test::PassesInChild([] { std::ignore = RUN_ALL_TESTS(); });
    }
  }
  return passed ? 0 : 1;
}
