# These go beside the other test programs.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

fauxnic_test_program(byte_checker SOURCES byte_checker.cc USES fauxnic_verbs_rig)
fauxnic_test_program(dlopen_verbs SOURCES dlopen_verbs.cc USES ${CMAKE_DL_LIBS})
fauxnic_test_program(register_pages SOURCES register_pages.cc USES PkgConfig::ibverbs)
add_library(post_counter MODULE post_counter.cc)
fauxnic_configure(post_counter GUEST)
target_link_libraries(post_counter PRIVATE fauxnic_hook)

fauxnic_script_tests(hosts.sh clients)
fauxnic_script_tests(ibverbs_utils.sh clients)
fauxnic_script_tests(mlx5.sh clients)
fauxnic_script_tests(own_programs.sh clients)
fauxnic_script_tests(perftest.sh clients)
fauxnic_script_tests(rdma_cm.sh clients)
fauxnic_script_tests(tshark.sh clients)

add_test(NAME mlx5dv_routing
  COMMAND fauxnic run --set nic.profile=mlx5 -- "${CMAKE_CURRENT_SOURCE_DIR}/mlx5dv_routing.py"
          "${CMAKE_CXX_COMPILER}" "${mlx5_LIBDIR}/libmlx5.so" "${mlx5_INCLUDEDIR}/infiniband/mlx5dv.h")
set_tests_properties(mlx5dv_routing PROPERTIES LABELS clients TIMEOUT 120)
