# URMA's public headers, for the code that reads its structures.
add_library(fauxnic_urma_headers INTERFACE)
target_include_directories(fauxnic_urma_headers INTERFACE include)

# liburma.so.0 is a guest, as the preloads are, and is made of the shim's own parts.
set(shim_sources
  context.cc courier.cc destruction.cc environment.cc page_check.cc refusals.cc vigil.cc waiting.cc)
list(TRANSFORM shim_sources PREPEND ../preload/)
add_library(fauxnic_urma SHARED
  calls.cc completions.cc devices.cc eids.cc events.cc failures.cc receive_queues.cc receives.cc
  segments.cc send_queues.cc sends.cc shorthands.cc targets.cc unsupported.cc
  ${shim_sources} ../../core/address.cc)
add_library(fauxnic::urma ALIAS fauxnic_urma)
foreach(folder . ../preload ../../core)
  fauxnic_expose_folder(fauxnic_urma PRIVATE ${folder})
endforeach()
fauxnic_configure(fauxnic_urma GUEST)
target_include_directories(fauxnic_urma PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(fauxnic_urma PRIVATE fauxnic_channel fauxnic_hook)
target_compile_options(fauxnic_urma PRIVATE
  -fno-exceptions -fno-rtti -ftls-model=initial-exec -fno-semantic-interposition)
# It has fork handlers, and so can't be unloaded.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(fauxnic_urma PRIVATE
  -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${exports},--no-undefined,--gc-sections,--as-needed,-z,now,-z,nodelete")

# It stays off the loader's path, where it would hide UMDK's from programs on real hardware.
set_target_properties(fauxnic_urma PROPERTIES
  EXPORT_NAME urma
  OUTPUT_NAME urma
  SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${FAUXNIC_PRELOAD_DIR}"
  LINK_DEPENDS "${exports}")
install(TARGETS fauxnic_urma EXPORT fauxnicTargets
  LIBRARY DESTINATION ${FAUXNIC_PRELOAD_DIR} INCLUDES DESTINATION include/ub/umdk/urma)
install(DIRECTORY include/ DESTINATION include/ub/umdk/urma)
