set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

pkg_check_modules(efa REQUIRED IMPORTED_TARGET libefa)
fauxnic_test_program(efa_tests
  SOURCES endpoint.cc entries_test.cc errors_test.cc oversight_test.cc traffic_test.cc
  USES fauxnic_channel fauxnic_core fauxnic_verbs_fixture PkgConfig::efa ${CMAKE_DL_LIBS})
fauxnic_expose_folder(efa_tests PRIVATE .)
gtest_discover_tests(efa_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS verbs TIMEOUT 120)
add_test(NAME efa_on_the_virtual_clock COMMAND efa_tests --gtest_brief=1)
set_tests_properties(efa_on_the_virtual_clock PROPERTIES
  ENVIRONMENT TEST_CLOCK=virtual LABELS clock TIMEOUT 300)
