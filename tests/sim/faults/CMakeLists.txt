set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
fauxnic_test_program(fault_tests SOURCES fault_test.cc USES fauxnic_verbs_fixture PkgConfig::rdmacm)
gtest_discover_tests(fault_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS faults TIMEOUT 120)

# The scripts find all of these on their PATH.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bugs")
add_compile_options(-Wall -Wextra $<$<BOOL:${FAUXNIC_WERROR}>:-Werror>)
add_subdirectory("${PROJECT_SOURCE_DIR}/examples/bugs" examples)
# Optimised, so that its stacks have inlined functions.
add_executable(misuses misuses.cc)
target_compile_options(misuses PRIVATE -g -O1)
target_link_libraries(misuses PRIVATE PkgConfig::ibverbs PkgConfig::rdmacm)
fauxnic_expose_folder(misuses PRIVATE "${PROJECT_SOURCE_DIR}/examples/bugs")

fauxnic_script_tests(checking.sh faults)
fauxnic_script_tests(faults.sh faults)
fauxnic_script_tests(field_bugs.sh faults)
