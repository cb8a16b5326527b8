fauxnic_layer(hook FOLDER hook GUEST SOURCES library_layout.cc readable.cc HIDES ${CMAKE_DL_LIBS})
fauxnic_layer(channel FOLDER channel GUEST SOURCES client.cc fault_cues.cc socket.cc USES fauxnic_abi)
foreach(guest fauxnic_hook fauxnic_channel)
  target_include_directories(${guest} SYSTEM PUBLIC ${ibverbs_INCLUDE_DIRS})
  target_compile_options(${guest} PRIVATE -fno-exceptions -ftls-model=initial-exec)
  set_target_properties(${guest} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endforeach()

fauxnic_layer(driver FOLDER driver
  SOURCES
    arena.cc context.cc context_census.cc context_completions.cc context_memory.cc context_mlx5dv.cc
    context_queue_pairs.cc device.cc doorbell_reader.cc driver.cc errors.cc event_socket.cc
    hang_report.cc listeners.cc memory_file.cc objects.cc port_counters.cc process_memory.cc
    qp_attributes.cc rate_limits.cc reactor.cc session.cc session_oversight.cc sysfs.cc
    thread_waits.cc vectored_copy.cc
    cm/abi.cc cm/address.cc cm/event_channel.cc cm/host.cc cm/id.cc cm/management_qp.cc
    cm/port_table.cc cm/service.cc
    dialect.cc
  USES fauxnic_channel fauxnic_nic_model absl::function_ref
  HIDES absl::str_format)
add_subdirectory(driver/efa)
add_subdirectory(driver/urma)

# Makes lib/fauxnic/libfauxnic-<name>.so, which goes into other people's programs, from the current
# folder. It shows only what that folder's exports.map allows.
function(fauxnic_preloaded name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;USES")
  set(target fauxnic_${name})
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  add_library(${target} MODULE ${ARG_SOURCES})
  fauxnic_expose_folder(${target} PRIVATE .)
  fauxnic_configure(${target} GUEST)
  target_link_libraries(${target} PRIVATE ${ARG_USES} fauxnic_channel fauxnic_hook ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME fauxnic-${name}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${FAUXNIC_PRELOAD_DIR}"
    LINK_DEPENDS "${exports}"
    # A file that defines libc's functions must see only its own declarations of them.
    UNITY_BUILD OFF)
  target_compile_options(${target} PRIVATE
    -fno-exceptions -fno-rtti -ftls-model=initial-exec -fvisibility-inlines-hidden
    -fno-semantic-interposition
    # It defines functions that fortification would inline, and is passed null despite `nonnull`.
    -U_FORTIFY_SOURCE -fno-delete-null-pointer-checks)
  # It needs only libc, so it can't clash with the C++ runtime that a program brings.
  target_link_options(${target} PRIVATE
    -static-libstdc++ -static-libgcc
    "LINKER:--version-script=${exports},--no-undefined,--gc-sections,--as-needed,-z,now")
  install(TARGETS ${target} LIBRARY DESTINATION ${FAUXNIC_PRELOAD_DIR})
endfunction()

add_subdirectory(checker)
add_subdirectory(clock)
add_subdirectory(preload)
add_subdirectory(recorder)
add_subdirectory(rma)
add_subdirectory(urma)
