cmake_minimum_required(VERSION 3.25)
project(fauxnic VERSION 0.1.0 DESCRIPTION "A software RDMA NIC" LANGUAGES C CXX)

option(FAUXNIC_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FAUXNIC_WERROR "Treat warnings as errors" OFF)
set(FAUXNIC_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# The launcher finds the shim relative to itself, in the build tree as in an installed one.
set(FAUXNIC_PRELOAD_DIR lib/fauxnic)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Package.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Deb.cmake)
endif()

add_subdirectory(core)
add_subdirectory(transport)
add_subdirectory(nic_model)
add_subdirectory(traces)
add_subdirectory(verbs_shim)
add_subdirectory(sim)

install(TARGETS fauxnic EXPORT fauxnicTargets RUNTIME DESTINATION bin)
install(FILES README.md LICENSE DESTINATION share/doc/fauxnic)
install(DIRECTORY docs DESTINATION share/doc/fauxnic)
install(DIRECTORY traces/samples DESTINATION share/doc/fauxnic/traces)
install(DIRECTORY
  examples/bugs examples/ci examples/key_value examples/message_queue examples/plugins
  examples/scenarios examples/studies examples/systemc
  DESTINATION share/doc/fauxnic/examples)
install(PROGRAMS examples/pair.sh DESTINATION share/doc/fauxnic/examples)
# Slim images leave out share/doc.
install(PROGRAMS examples/demo.sh examples/pair.sh DESTINATION share/fauxnic)

if(FAUXNIC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
