add_executable(urma_layout layout_test.c)
target_compile_options(urma_layout PRIVATE -Wall -Wextra -Werror)
target_link_libraries(urma_layout PRIVATE fauxnic_urma_headers)
add_test(NAME urma_layout COMMAND urma_layout)

# These call liburma.
fauxnic_test_program(urma_tests
  SOURCES
    checking_test.cc control_test.cc errors_test.cc events_test.cc garbage_test.cc
    ordering_test.cc process_test.cc rig.cc transfer_test.cc
  USES fauxnic::testing fauxnic::urma fauxnic_channel fauxnic_core fauxnic_verbs_rig GTest::gmock_main)
fauxnic_expose_folder(urma_tests PRIVATE .)
add_dependencies(urma_tests fauxnic)
gtest_discover_tests(urma_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES LABELS urma TIMEOUT 120)

# The others count on how far model time has come.
add_test(NAME urma_in_real_time COMMAND urma_tests --gtest_brief=1
  --gtest_filter=UrmaReliable.*:UrmaTransfer.*:UrmaRefusal.*:UrmaObjects.*:UrmaEvents.*)
set_tests_properties(urma_in_real_time PROPERTIES ENVIRONMENT TEST_CLOCK=real)
set_tests_properties(urma_layout urma_in_real_time PROPERTIES LABELS urma TIMEOUT 300)

fauxnic_script_tests(urma_package.sh urma)
