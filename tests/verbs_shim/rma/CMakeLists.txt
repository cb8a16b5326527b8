# These need no device and nothing else of the project, so any preset builds them quickly.
fauxnic_test_program(rma_cache_tests
  SOURCES cache_test.cc cache_threads_test.cc unmap_test.cc
  USES fauxnic::rma GTest::gtest_main ${CMAKE_DL_LIBS})
gtest_discover_tests(rma_cache_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS rma TIMEOUT 120)
if(NOT FAUXNIC_SANITIZE)
  # UCX patches the same functions first. Its mremap loses the argument of MREMAP_FIXED.
  add_test(NAME RmaUnmap.BesideUcx COMMAND rma_cache_tests --gtest_filter=RmaUnmap.*-*Mremap*)
  set_tests_properties(RmaUnmap.BesideUcx PROPERTIES
    ENVIRONMENT LD_PRELOAD=libucs.so.0 FAIL_REGULAR_EXPRESSION "cannot be preloaded"
    LABELS rma TIMEOUT 120)
  add_test(NAME RmaUnmap.OnTheVirtualClock COMMAND $<TARGET_FILE:fauxnic> run --clock virtual --
    $<TARGET_FILE:rma_cache_tests> --gtest_filter=RmaUnmap.*)
  set_tests_properties(RmaUnmap.OnTheVirtualClock PROPERTIES LABELS rma TIMEOUT 120)
endif()

# These call stock libibverbs.
fauxnic_test_program(rma_tests SOURCES endpoint_test.cc USES fauxnic_verbs_fixture)
gtest_discover_tests(rma_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS rma TIMEOUT 120)

foreach(program rma_cache_tests rma_tests)
  fauxnic_expose_folder(${program} PRIVATE .)
endforeach()

fauxnic_script_tests(rma_package.sh rma)

# For tests/bench/rcache.sh. Building fauxnic doesn't need UCX.
pkg_check_modules(ucx IMPORTED_TARGET ucx)
if(ucx_FOUND)
  fauxnic_test_program(rcache_timer SOURCES rcache_timer.cc USES fauxnic::rma PkgConfig::ucx)
  target_compile_options(rcache_timer PRIVATE -O2)
endif()
