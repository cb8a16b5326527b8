# These go beside the other test programs.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# These call stock libibverbs. The program puts itself under `fauxnic run`.
fauxnic_test_program(verbs_tests
  SOURCES
    completion_test.cc device_test.cc domain_test.cc failure_test.cc garbage_test.cc memory_test.cc
    mlx5dv_test.cc multicast_test.cc paging_test.cc process_test.cc qp_state_test.cc
    rate_limit_test.cc region_test.cc srq_test.cc threads_test.cc timestamp_test.cc
    transfer_test.cc window_test.cc xrc_test.cc
    ../support/own_fabric.cc ../support/verbs_main.cc
    ../../verbs_shim/preload/page_check.cc
  USES fauxnic_channel fauxnic_core fauxnic_verbs_rig GTest::gmock PkgConfig::mlx5 PkgConfig::pcap)
fauxnic_expose_folder(verbs_tests PRIVATE ../../verbs_shim/preload)
target_compile_definitions(verbs_tests PRIVATE FAUXNIC_PROGRAM="$<TARGET_FILE:fauxnic>")
add_dependencies(verbs_tests fauxnic)
gtest_discover_tests(verbs_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES LABELS verbs TIMEOUT 120)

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

add_subdirectory(rma)
