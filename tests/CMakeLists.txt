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
    nic_model/profile_test.cc nic_model/rate_table_test.cc nic_model/scheduler_test.cc
    nic_model/qp_table_test.cc nic_model/timing_test.cc
    sim/config_test.cc sim/live_parts_test.cc sim/network_test.cc
    sim/import_test.cc sim/runner_test.cc sim/scenario_test.cc sim/switch_test.cc
    sim/lab/reader_test.cc sim/lab/study_test.cc
    sim/limits_test.cc sim/workload_test.cc
    sim/figures_test.cc
    support/model_rig.cc support/scenario_files.cc support/scenario_runs.cc
    transport/congestion_signals_test.cc transport/congestion_test.cc
    transport/lossy_property_test.cc transport/reliable_test.cc transport/roce_codec_test.cc
    transport/selective_repeat_test.cc transport/unreliable_test.cc
  USES fauxnic_live fauxnic_runner GTest::gmock_main PkgConfig::pcap rapidcheck)
target_link_libraries(unit_tests PRIVATE fauxnic_lab)
fauxnic_expose_folder(unit_tests PRIVATE support)
target_compile_definitions(unit_tests PRIVATE CAPTURES="${CMAKE_CURRENT_SOURCE_DIR}/transport/captures")
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 120)

# These call stock libibverbs. The program puts itself under `fauxnic run`.
fauxnic_test_program(verbs_tests
  SOURCES
    support/verbs_main.cc
    verbs_shim/completion_test.cc verbs_shim/device_test.cc verbs_shim/failure_test.cc
    verbs_shim/garbage_test.cc verbs_shim/memory_test.cc verbs_shim/process_test.cc
    verbs_shim/qp_state_test.cc verbs_shim/srq_test.cc verbs_shim/threads_test.cc
    verbs_shim/transfer_test.cc
    support/own_fabric.cc verbs_shim/mlx5dv_test.cc verbs_shim/rate_limit_test.cc
    ../verbs_shim/preload/page_check.cc
  USES fauxnic_channel fauxnic_core fauxnic_verbs_rig GTest::gmock PkgConfig::mlx5 PkgConfig::pcap)
fauxnic_expose_folder(verbs_tests PRIVATE ../verbs_shim/preload)
target_compile_definitions(verbs_tests PRIVATE FAUXNIC_PROGRAM="$<TARGET_FILE:fauxnic>")
add_dependencies(verbs_tests fauxnic)
gtest_discover_tests(verbs_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES LABELS verbs TIMEOUT 120)

# These call stock librdmacm, on a fabric in their own process that loses datagrams and skips time.
fauxnic_layer(cm_rig FOLDER support SOURCES cm_peer.cc USES fauxnic_verbs_rig PkgConfig::rdmacm)
fauxnic_test_program(rdma_cm_tests
  SOURCES
    support/model_rig.cc support/stepped_fabric.cc support/verbs_main.cc verbs_shim/rdma_cm_test.cc
  USES fauxnic_cm_rig fauxnic_live GTest::gmock)
target_compile_definitions(rdma_cm_tests PRIVATE FAUXNIC_PROGRAM="$<TARGET_FILE:fauxnic>")
add_dependencies(rdma_cm_tests fauxnic)
gtest_discover_tests(rdma_cm_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS rdma_cm TIMEOUT 120)

fauxnic_test_program(limit_tests
  SOURCES verbs_shim/cm_limits_test.cc verbs_shim/limits_test.cc
  USES fauxnic_channel fauxnic_cm_rig GTest::gmock_main)

fauxnic_test_program(byte_checker SOURCES clients/byte_checker.cc USES fauxnic_verbs_rig)
fauxnic_test_program(dlopen_verbs SOURCES clients/dlopen_verbs.cc USES ${CMAKE_DL_LIBS})
fauxnic_test_program(register_pages SOURCES clients/register_pages.cc USES PkgConfig::ibverbs)
fauxnic_test_program(fabric_loser SOURCES sim/fabric_loser.cc USES fauxnic_channel fauxnic_verbs_rig)
add_library(post_counter MODULE clients/post_counter.cc)
fauxnic_configure(post_counter GUEST)
target_link_libraries(post_counter PRIVATE fauxnic_hook)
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
  file(STRINGS ${script} definitions REGEX "^test_[a-z0-9_]+\\(\\)")
  foreach(definition IN LISTS definitions)
    if(definition MATCHES "^test_([a-z0-9_]+)\\(\\)")
      add_test(NAME ${suite}.${CMAKE_MATCH_1}
        COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/support/run_script_test.sh"
                "${PROJECT_BINARY_DIR}" ${script} test_${CMAKE_MATCH_1})
      set_tests_properties(${suite}.${CMAKE_MATCH_1} PROPERTIES LABELS ${label} TIMEOUT 300)
    endif()
  endforeach()
endfunction()

fauxnic_script_tests(clients/ibverbs_utils.sh clients)
fauxnic_script_tests(clients/mlx5.sh clients)
fauxnic_script_tests(clients/own_programs.sh clients)
fauxnic_script_tests(clients/perftest.sh clients)
fauxnic_script_tests(clients/rdma_cm.sh clients)
fauxnic_script_tests(clients/tshark.sh clients)
fauxnic_script_tests(sim/launcher.sh launcher)
fauxnic_script_tests(sim/launcher_faults.sh launcher)
fauxnic_script_tests(sim/outputs.sh launcher)
fauxnic_script_tests(sim/lab/report_command.sh sim)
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

add_test(NAME mlx5dv_routing
  COMMAND fauxnic run --set nic.profile=mlx5 -- "${here}/clients/mlx5dv_routing.py"
          "${CMAKE_CXX_COMPILER}" "${mlx5_LIBDIR}/libmlx5.so" "${mlx5_INCLUDEDIR}/infiniband/mlx5dv.h")
set_tests_properties(mlx5dv_routing PROPERTIES LABELS clients TIMEOUT 120)

add_test(NAME report_page COMMAND "${here}/sim/lab/page_test.py" $<TARGET_FILE:fauxnic>)
set_tests_properties(report_page PROPERTIES LABELS browser TIMEOUT 300)

# SystemC elaborates once in a process, so each of these needs its own. The example's parts serve too.
fauxnic_test_program(systemc_tests
  SOURCES sim/systemc_test.cc support/model_rig.cc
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
