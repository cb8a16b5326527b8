# These go beside the other test programs.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

fauxnic_test_program(byte_checker SOURCES byte_checker.cc USES fauxnic_verbs_rig)
fauxnic_test_program(dlopen_verbs SOURCES dlopen_verbs.cc USES ${CMAKE_DL_LIBS})
fauxnic_test_program(register_pages SOURCES register_pages.cc USES PkgConfig::ibverbs)
add_library(post_counter MODULE post_counter.cc)
fauxnic_configure(post_counter GUEST)
target_link_libraries(post_counter PRIVATE fauxnic_hook)

# Building fauxnic needs neither of these libraries. Without one, its tests fail for want of a program.
pkg_check_modules(libfabric IMPORTED_TARGET libfabric)
if(libfabric_FOUND)
  foreach(program libfabric_efa libfabric_rma)
    fauxnic_test_program(${program} SOURCES ${program}.cc USES PkgConfig::libfabric)
    fauxnic_expose_folder(${program} PRIVATE .)
  endforeach()
endif()
pkg_check_modules(open_mpi IMPORTED_TARGET ompi-c)
if(open_mpi_FOUND)
  fauxnic_test_program(mpi_checks SOURCES mpi_checks.cc USES PkgConfig::open_mpi)
  target_compile_definitions(mpi_checks PRIVATE OMPI_SKIP_MPICXX)
endif()

# A program can't have a sanitizer of its own beside the build's.
if(NOT FAUXNIC_SANITIZE)
  fauxnic_test_program(threaded_transfers SOURCES threaded_transfers.cc USES fauxnic_verbs_rig)
  foreach(sanitizer address thread)
    set(program threaded_transfers_${sanitizer})
    fauxnic_test_program(${program} SOURCES threaded_transfers.cc USES fauxnic_verbs_rig)
    target_compile_options(${program} PRIVATE -fsanitize=${sanitizer})
    target_link_options(${program} PRIVATE -fsanitize=${sanitizer})
  endforeach()
  fauxnic_script_tests(analysers.sh clients)
endif()

fauxnic_script_tests(efa.sh clients)
fauxnic_script_tests(efa_libfabric.sh clients)
fauxnic_script_tests(hosts.sh clients)
fauxnic_script_tests(ibverbs_utils.sh clients)
fauxnic_script_tests(libfabric.sh clients)
fauxnic_script_tests(mlx5.sh clients)
fauxnic_script_tests(open_mpi.sh clients)
fauxnic_script_tests(own_programs.sh clients)
fauxnic_script_tests(perftest.sh clients)
fauxnic_script_tests(qperf_and_fio.sh clients)
fauxnic_script_tests(rdma_cm.sh clients)
fauxnic_script_tests(tshark.sh clients)
fauxnic_script_tests(ucx.sh clients)

add_test(NAME mlx5dv_routing
  COMMAND fauxnic run --set nic.profile=mlx5 -- "${CMAKE_CURRENT_SOURCE_DIR}/mlx5dv_routing.py"
          "${CMAKE_CXX_COMPILER}" "${mlx5_LIBDIR}/libmlx5.so" "${mlx5_INCLUDEDIR}/infiniband/mlx5dv.h")
set_tests_properties(mlx5dv_routing PROPERTIES LABELS clients TIMEOUT 120)

add_test(NAME rdma_core_suite
  COMMAND fauxnic run --timeout 280s -- "${CMAKE_CURRENT_SOURCE_DIR}/rdma_core_suite.py"
          "${PROJECT_SOURCE_DIR}/docs/middleware.md")
set_tests_properties(rdma_core_suite PROPERTIES LABELS clients TIMEOUT 300)

add_test(NAME rdma_core_efa_suite
  COMMAND fauxnic run --timeout 100s --set nic.profile=efa --require-traffic --
          "${CMAKE_CURRENT_SOURCE_DIR}/rdma_core_suite.py" --efa)
set_tests_properties(rdma_core_efa_suite PROPERTIES LABELS clients TIMEOUT 120)
