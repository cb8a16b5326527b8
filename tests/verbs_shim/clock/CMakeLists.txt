fauxnic_test_program(clock_tests SOURCES clock_test.cc waits_test.cc USES fauxnic_verbs_fixture)
gtest_discover_tests(clock_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES LABELS clock TIMEOUT 120)

fauxnic_script_tests(virtual_clock.sh clock)

add_test(NAME perftest_agrees_with_sim
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/perftest_agreement.py" $<TARGET_FILE:fauxnic>)
set_tests_properties(perftest_agrees_with_sim PROPERTIES LABELS clock TIMEOUT 600)
