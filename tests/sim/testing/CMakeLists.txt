# These go beside the other test programs.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

fauxnic_test_program(harness_tests
  SOURCES harness_test.cc
  USES fauxnic::testing GTest::gmock_main PkgConfig::rdmacm)
gtest_discover_tests(harness_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS harness TIMEOUT 120)
add_test(NAME harness_in_one_process COMMAND harness_tests --gtest_shuffle --gtest_random_seed=1)
set_tests_properties(harness_in_one_process PROPERTIES LABELS harness TIMEOUT 120)

fauxnic_test_program(mishaps SOURCES mishaps.cc USES fauxnic::testing GTest::gmock_main)
foreach(program harness_tests mishaps)
  add_dependencies(${program} fauxnic)
endforeach()
# So that a copy of it finds the installation that the copy is put in.
set_target_properties(mishaps PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib)
target_link_options(mishaps PRIVATE "LINKER:--as-needed")
fauxnic_script_tests(harness.sh harness)

# The script builds the example as a user would. This target is for the linter.
set(example "${PROJECT_SOURCE_DIR}/examples/key_value")
fauxnic_test_program(key_value_test
  SOURCES ${example}/key_value.cc ${example}/key_value_test.cc
  USES fauxnic::testing GTest::gmock_main)
set_target_properties(key_value_test PROPERTIES EXCLUDE_FROM_ALL ON)
