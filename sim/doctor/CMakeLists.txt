fauxnic_layer(doctor FOLDER .
  SOURCES examination.cc trial.cc
  USES absl::statusor
  HIDES fauxnic_launcher)
target_compile_definitions(fauxnic_doctor PRIVATE
  FAUXNIC_PROBE_NAME="$<TARGET_FILE_NAME:fauxnic_probe>")

add_executable(fauxnic_probe probe.cc)
fauxnic_configure(fauxnic_probe)
target_include_directories(fauxnic_probe PRIVATE ../../verbs_shim/rma/include)
target_link_libraries(fauxnic_probe PRIVATE fauxnic_channel fauxnic_rma_connection)
set_target_properties(fauxnic_probe PROPERTIES
  OUTPUT_NAME fauxnic-probe RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${FAUXNIC_PRELOAD_DIR}")
install(TARGETS fauxnic_probe RUNTIME DESTINATION ${FAUXNIC_PRELOAD_DIR})
