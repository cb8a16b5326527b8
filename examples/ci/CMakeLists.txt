# A project whose RDMA tests need no hardware. It uses an installed fauxnic, or builds its own:
#
#   cmake -S . -B build -DCMAKE_BUILD_TYPE=Release [-DFAUXNIC_URL=URL -DFAUXNIC_COMMIT=HASH]
#   cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(rdma_tests CXX)
enable_testing()

if(FAUXNIC_URL)
  include(FetchContent)
  FetchContent_Declare(fauxnic
    GIT_REPOSITORY "${FAUXNIC_URL}" GIT_TAG "${FAUXNIC_COMMIT}" OVERRIDE_FIND_PACKAGE)
endif()
find_package(fauxnic REQUIRED COMPONENTS testing)

# Programs that know nothing of fauxnic.
set(pair "${PROJECT_SOURCE_DIR}/../pair.sh")
fauxnic_add_test(NAME pingpong HOSTS 2
  OPTIONS --require-traffic --timeout 60s
  COMMAND "${pair}" ibv_rc_pingpong -g 0)
fauxnic_add_test(NAME pingpong_with_losses HOSTS 2
  OPTIONS --require-traffic --clock virtual --fault drop:probability=0.01 --timeout 60s
  COMMAND "${pair}" ibv_rc_pingpong -g 0 -n 200)

# Tests on the GoogleTest harness, which start their own fabrics.
add_subdirectory(../key_value key_value)
