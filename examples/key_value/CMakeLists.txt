cmake_minimum_required(VERSION 3.20)
project(key_value CXX)
set(CMAKE_CXX_STANDARD 20)

# The service knows only libibverbs.
add_library(key_value key_value.cc)
target_link_libraries(key_value PUBLIC ibverbs)

find_package(GTest REQUIRED)
find_package(fauxnic REQUIRED COMPONENTS testing)
add_executable(key_value_test key_value_test.cc)
target_link_libraries(key_value_test PRIVATE key_value fauxnic::testing GTest::gmock_main)

enable_testing()
include(GoogleTest)
gtest_discover_tests(key_value_test PROPERTIES TIMEOUT 60)
