# These go beside the other test programs.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

fauxnic_layer(verbs_fixture FOLDER ../support
  SOURCES verbs_fixture.cc
  USES fauxnic::testing fauxnic_channel fauxnic_verbs_rig GTest::gmock_main)
add_dependencies(fauxnic_verbs_fixture fauxnic)

# These call stock libibverbs.
fauxnic_test_program(verbs_tests
  SOURCES
    completion_test.cc device_test.cc domain_test.cc enclosure_test.cc failure_test.cc
    garbage_test.cc memory_test.cc mlx5dv_test.cc multicast_test.cc paging_test.cc process_test.cc
    qp_state_test.cc rate_limit_test.cc readable_test.cc region_test.cc srq_test.cc threads_test.cc
    timestamp_test.cc transfer_test.cc window_test.cc xrc_test.cc
    ../support/departures.cc ../../verbs_shim/preload/page_check.cc
  USES fauxnic_channel fauxnic_core fauxnic_hook fauxnic_verbs_fixture PkgConfig::mlx5
    PkgConfig::pcap)
fauxnic_expose_folder(verbs_tests PRIVATE ../../verbs_shim/preload)
gtest_discover_tests(verbs_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES LABELS verbs TIMEOUT 120)
# Only real time has enclosures, and goes on while the fabric is stopped.
add_test(NAME verbs_on_the_virtual_clock
  COMMAND verbs_tests --gtest_brief=1 --gtest_filter=-*Enclosures.*)
set_tests_properties(verbs_on_the_virtual_clock PROPERTIES
  ENVIRONMENT TEST_CLOCK=virtual LABELS clock TIMEOUT 600)
if(NOT FAUXNIC_SANITIZE)
  add_test(NAME probes_under_valgrind
    COMMAND valgrind -q --error-exitcode=9 $<TARGET_FILE:verbs_tests> --gtest_filter=IsReadable.*)
  set_tests_properties(probes_under_valgrind PROPERTIES LABELS clients TIMEOUT 120)
endif()

# These call stock librdmacm, on a fabric in their own process that loses datagrams and skips time.
fauxnic_layer(cm_rig FOLDER ../support SOURCES cm_peer.cc USES fauxnic_verbs_rig PkgConfig::rdmacm)
fauxnic_test_program(rdma_cm_tests
  SOURCES
    ../support/model_rig.cc ../support/stepped_fabric.cc ../support/verbs_main.cc
    cm_address_test.cc cm_connection_test.cc cm_failure_test.cc cm_misuse_test.cc
    cm_multicast_test.cc
  USES fauxnic_cm_rig fauxnic_live GTest::gmock)
target_compile_definitions(rdma_cm_tests PRIVATE FAUXNIC_PROGRAM="$<TARGET_FILE:fauxnic>")
add_dependencies(rdma_cm_tests fauxnic)
gtest_discover_tests(rdma_cm_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS rdma_cm TIMEOUT 120)

fauxnic_test_program(limit_tests
  SOURCES cm_limits_test.cc limits_test.cc
  USES fauxnic_channel fauxnic_cm_rig GTest::gmock_main)

add_subdirectory(clock)
add_subdirectory(rma)
