fauxnic_test_program(clock_tests SOURCES clock_test.cc waits_test.cc USES fauxnic_verbs_fixture)
gtest_discover_tests(clock_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES LABELS clock TIMEOUT 120)

fauxnic_script_tests(virtual_clock.sh clock)

add_test(NAME perftest_agrees_with_sim
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/perftest_agreement.py" $<TARGET_FILE:fauxnic>)
set_tests_properties(perftest_agrees_with_sim PROPERTIES LABELS clock TIMEOUT 600)

if(NOT FAUXNIC_SANITIZE)
  add_executable(tsan_program EXCLUDE_FROM_ALL tsan_program.cc)
  target_compile_options(tsan_program PRIVATE -Wall -Wextra -Werror -fsanitize=thread)
  target_link_options(tsan_program PRIVATE -fsanitize=thread)
  set_target_properties(tsan_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endif()
