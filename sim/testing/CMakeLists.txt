# GoogleTest is only in its headers, so it works with whichever one the user has.
add_library(fauxnic_testing SHARED
  borrowed_fabric.cc device.cc host.cc installation.cc peer.cc preloading.cc testbed.cc)
foreach(folder . ../../verbs_shim/recorder)
  fauxnic_expose_folder(fauxnic_testing PRIVATE ${folder})
endforeach()
fauxnic_configure(fauxnic_testing)
fauxnic_publish(fauxnic_testing AS testing HEADERS include/fauxnic EXPORTS exports.map)
target_link_libraries(fauxnic_testing
  PUBLIC fauxnic_rma
  PRIVATE fauxnic_channel fauxnic_rma_connection ${CMAKE_DL_LIBS})
target_link_options(fauxnic_testing PRIVATE "LINKER:--no-undefined")
# It finds the program and the preloaded libraries relative to itself.
set_target_properties(fauxnic_testing PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib" INSTALL_RPATH $ORIGIN)
target_compile_definitions(fauxnic_testing PRIVATE FAUXNIC_PRELOAD_DIR="${FAUXNIC_PRELOAD_DIR}")
