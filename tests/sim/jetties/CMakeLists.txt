fauxnic_script_tests(jetty_flows.sh sim)
fauxnic_script_tests(jetty_traces.sh traces)

# These go beside the other test programs.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
pkg_check_modules(efa REQUIRED IMPORTED_TARGET libefa)
fauxnic_test_program(efa_blunders SOURCES efa_blunders.cc USES PkgConfig::efa PkgConfig::ibverbs)
fauxnic_test_program(urma_blunders SOURCES urma_blunders.cc USES fauxnic::urma)
fauxnic_script_tests(jetty_recording.sh traces)
