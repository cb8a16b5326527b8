find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(mlx5 REQUIRED IMPORTED_TARGET libmlx5)
pkg_check_modules(rdmacm REQUIRED IMPORTED_TARGET librdmacm)
include(GoogleTest)

# Optimising the tests takes far longer than it saves.
add_compile_options(-O0)

# Programs that the tests run are built here, and linked with USES.
function(fauxnic_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;USES")
  add_executable(${name} ${ARG_SOURCES})
  fauxnic_configure(${name})
  target_link_libraries(${name} PRIVATE ${ARG_USES})
endfunction()

fauxnic_layer(verbs_rig FOLDER support
  SOURCES child_process.cc verbs_peer.cc
  USES PkgConfig::ibverbs Threads::Threads)

# These drive the model directly.
fauxnic_test_program(unit_tests
  SOURCES
    core/event_queue_test.cc core/quantity_test.cc
    nic_model/memory_test.cc nic_model/pacing_test.cc nic_model/page_table_test.cc
    nic_model/paging_test.cc nic_model/profile_test.cc nic_model/qp_table_test.cc
    nic_model/rate_table_test.cc nic_model/scheduler_test.cc nic_model/timing_test.cc
    sim/config_test.cc sim/figures_test.cc sim/import_test.cc sim/limits_test.cc
    sim/live_parts_test.cc sim/network_test.cc sim/runner_test.cc sim/scenario_test.cc
    sim/switch_test.cc sim/workload_test.cc sim/lab/reader_test.cc sim/lab/study_test.cc
    support/model_rig.cc support/scenario_files.cc support/scenario_runs.cc
    transport/congestion_signals_test.cc transport/congestion_test.cc
    transport/lossy_property_test.cc transport/reliable_test.cc transport/roce_codec_test.cc
    transport/selective_repeat_test.cc transport/unreliable_test.cc
    nic_model/jetty_property_test.cc nic_model/jetty_test.cc
    transport/channel_test.cc transport/datagram_property_test.cc
    transport/datagram_test.cc
    nic_model/shortcuts_test.cc sim/churn_test.cc verbs_shim/vectored_copy_test.cc
  USES fauxnic_lab fauxnic_live fauxnic_runner GTest::gmock_main PkgConfig::pcap rapidcheck)
fauxnic_expose_folder(unit_tests PRIVATE support)
target_compile_definitions(unit_tests PRIVATE CAPTURES="${CMAKE_CURRENT_SOURCE_DIR}/transport/captures")
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 120)

fauxnic_test_program(fabric_loser SOURCES sim/fabric_loser.cc USES fauxnic_channel fauxnic_verbs_rig)
fauxnic_test_program(turns_undumpable SOURCES sim/turns_undumpable.cc USES fauxnic_verbs_rig)
foreach(kind static sanitized)
  add_executable(${kind}_program support/empty_program.cc)
  target_compile_options(${kind}_program PRIVATE -Wall -Wextra -Werror)
endforeach()
target_link_options(static_program PRIVATE -static)
target_link_options(sanitized_program PRIVATE -fsanitize=address)

# Each function named test_* in the script is a test.
function(fauxnic_script_tests script label)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  cmake_path(GET script STEM suite)
  file(RELATIVE_PATH relative "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/${script}")
  file(STRINGS ${script} definitions REGEX "^test_[a-z0-9_]+\\(\\)")
  foreach(definition IN LISTS definitions)
    if(definition MATCHES "^test_([a-z0-9_]+)\\(\\)")
      add_test(NAME ${suite}.${CMAKE_MATCH_1}
        COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/support/run_script_test.sh"
                "${PROJECT_BINARY_DIR}" ${relative} test_${CMAKE_MATCH_1})
      set_tests_properties(${suite}.${CMAKE_MATCH_1} PROPERTIES
        LABELS ${label} TIMEOUT 300 SKIP_RETURN_CODE 77)
    endif()
  endforeach()
endfunction()

add_subdirectory(bench)
add_subdirectory(clients)
add_subdirectory(fuzz)
add_subdirectory(sim/testing)
add_subdirectory(traces)
add_subdirectory(verbs_shim)
add_subdirectory(verbs_shim/efa)
add_subdirectory(verbs_shim/urma)
add_subdirectory(sim/faults)
add_subdirectory(sim/jetties)
add_subdirectory(soak)

fauxnic_script_tests(sim/backends.sh launcher)
fauxnic_script_tests(sim/doctor.sh launcher)
fauxnic_script_tests(sim/lasting_fabrics.sh launcher)
fauxnic_script_tests(sim/launcher.sh launcher)
fauxnic_script_tests(sim/launcher_faults.sh launcher)
fauxnic_script_tests(sim/outputs.sh launcher)
fauxnic_script_tests(sim/rsh_and_wait.sh launcher)
fauxnic_script_tests(sim/lab/report_command.sh sim)
fauxnic_script_tests(sim/design_limits.sh sim)
fauxnic_script_tests(sim/known_behaviours.sh sim)
fauxnic_script_tests(sim/plugins.sh sim)
fauxnic_script_tests(sim/sim_command.sh sim)
fauxnic_script_tests(sim/sweep.sh sim)

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME pagemap COMMAND "${here}/sim/pagemap.sh" $<TARGET_FILE:fauxnic> $<TARGET_FILE:register_pages>)
add_test(NAME repeatability COMMAND "${here}/sim/repeatability.sh" 3 $<TARGET_FILE:fauxnic>)
add_test(NAME validation COMMAND "${here}/validate/validate.py" $<TARGET_FILE:fauxnic>)
set_tests_properties(pagemap repeatability validation PROPERTIES
  LABELS sim TIMEOUT 300 SKIP_RETURN_CODE 77)

add_test(NAME slow_dma COMMAND "${here}/sim/slow_dma.sh"
  $<TARGET_FILE:fauxnic> $<TARGET_FILE:verbs_tests> $<TARGET_FILE:turns_undumpable>)
set_tests_properties(slow_dma PROPERTIES LABELS launcher TIMEOUT 300)

fauxnic_script_tests(install/manual.sh install)
fauxnic_script_tests(install/package.sh install)
add_test(NAME deb COMMAND "${here}/install/deb.sh" "${PROJECT_BINARY_DIR}")
set_tests_properties(deb PROPERTIES LABELS install TIMEOUT 300)

add_test(NAME layers COMMAND "${here}/lint/layers.py")
add_test(NAME build_packages COMMAND "${here}/lint/build_packages.sh" "${PROJECT_BINARY_DIR}")
set_tests_properties(layers build_packages PROPERTIES LABELS tree TIMEOUT 60 SKIP_RETURN_CODE 77)

add_test(NAME report_page COMMAND "${here}/sim/lab/page_test.py" $<TARGET_FILE:fauxnic>)
set_tests_properties(report_page PROPERTIES LABELS browser TIMEOUT 300)

# SystemC elaborates once in a process, so each of these needs its own. The example's parts serve too.
fauxnic_test_program(systemc_tests
  SOURCES
    sim/systemc/bad_input_test.cc sim/systemc/main.cc sim/systemc/operations_test.cc
    sim/systemc/timing_test.cc support/model_rig.cc
  USES fauxnic::systemc fauxnic_report GTest::gmock)
foreach(folder support ../examples/systemc)
  fauxnic_expose_folder(systemc_tests PRIVATE ${folder})
endforeach()
gtest_discover_tests(systemc_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS systemc TIMEOUT 120)
fauxnic_script_tests(sim/systemc.sh systemc)

# The scripts build the examples as a user would. These targets are for the linter.
fauxnic_test_program(two_hosts SOURCES ../examples/systemc/main.cc USES fauxnic::systemc)
set_target_properties(two_hosts PROPERTIES EXCLUDE_FROM_ALL ON)
foreach(name aimd least_served_first)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ../examples/plugins/${name}.cc)
  target_link_libraries(${name} PRIVATE fauxnic::plugin)
endforeach()
