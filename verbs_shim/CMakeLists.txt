fauxnic_layer(hook FOLDER hook GUEST SOURCES library_layout.cc HIDES ${CMAKE_DL_LIBS})
fauxnic_layer(channel FOLDER channel GUEST SOURCES client.cc socket.cc USES fauxnic_abi)
foreach(guest fauxnic_hook fauxnic_channel)
  target_include_directories(${guest} SYSTEM PUBLIC ${ibverbs_INCLUDE_DIRS})
  target_compile_options(${guest} PRIVATE -fno-exceptions -ftls-model=initial-exec)
  set_target_properties(${guest} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endforeach()

fauxnic_layer(driver FOLDER driver
  SOURCES
    arena.cc context.cc context_completions.cc context_memory.cc context_mlx5dv.cc
    context_queue_pairs.cc device.cc doorbell_reader.cc driver.cc errors.cc event_socket.cc
    listeners.cc memory_file.cc objects.cc port_counters.cc process_memory.cc qp_attributes.cc
    rate_limits.cc reactor.cc session.cc sysfs.cc
    cm/abi.cc cm/address.cc cm/event_channel.cc cm/host.cc cm/id.cc cm/management_qp.cc
    cm/port_table.cc cm/service.cc
  USES fauxnic_channel fauxnic_nic_model
  HIDES absl::str_format)

set(preload_sources
  cm_file.cc completion_verbs.cc context.cc destruction.cc device_file.cc device_memory_verbs.cc
  device_verbs.cc domain_verbs.cc environment.cc host_identity.cc interpose_device.cc
  interpose_files.cc interpose_names.cc interpose_network.cc memory_verbs.cc mlx5dv_calls.cc
  mlx5dv_refusals.cc netdev_calls.cc netdev_netlink.cc page_check.cc provider.cc
  queue_pair_verbs.cc receive_verbs.cc send_builder.cc send_verbs.cc virtual_files.cc waiting.cc)
list(TRANSFORM preload_sources PREPEND preload/)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map")

# Of core/ it takes only the hosts' addresses, which need no library.
add_library(fauxnic_preload MODULE ${preload_sources} ../core/address.cc)
fauxnic_expose_folder(fauxnic_preload PRIVATE preload)
fauxnic_expose_folder(fauxnic_preload PRIVATE ../core)
fauxnic_configure(fauxnic_preload GUEST)
target_link_libraries(fauxnic_preload PRIVATE fauxnic_channel fauxnic_hook ${CMAKE_DL_LIBS})
set_target_properties(fauxnic_preload PROPERTIES
  OUTPUT_NAME fauxnic-preload
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${FAUXNIC_PRELOAD_DIR}"
  LINK_DEPENDS "${exports}")
target_compile_options(fauxnic_preload PRIVATE
  -fno-exceptions -fno-rtti -ftls-model=initial-exec -fvisibility-inlines-hidden
  -fno-semantic-interposition
  # It defines functions that fortification would inline, and is passed null despite `nonnull`.
  -U_FORTIFY_SOURCE -fno-delete-null-pointer-checks)
# It needs only libc, so it can't clash with the C++ runtime that a program brings.
target_link_options(fauxnic_preload PRIVATE
  -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${exports},--no-undefined,--gc-sections,--as-needed,-z,now")

add_subdirectory(recorder)
add_subdirectory(rma)
