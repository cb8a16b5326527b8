fauxnic_layer(network FOLDER network
  SOURCES hpcc_topology.cc link.cc network_settings.cc switch.cc topology.cc
  USES fauxnic_core)

fauxnic_layer(fabric FOLDER fabric
  SOURCES config.cc fabric.cc systemc_host.cc
  USES fauxnic_network fauxnic_nic_model
  HIDES PkgConfig::systemc)
target_compile_definitions(fauxnic_fabric PRIVATE SC_CPLUSPLUS=${FAUXNIC_SYSTEMC_STANDARD})

fauxnic_layer(scenario FOLDER scenario
  SOURCES
    entries.cc explicit_flows.cc host_set.cc hpcc_flows.cc htsim_matrix.cc imported_workload.cc
    loader.cc patterns.cc poisson.cc size_distribution.cc workload.cc
  USES fauxnic_fabric)

fauxnic_layer(report FOLDER report
  SOURCES latency_histogram.cc result.cc statistics.cc
  USES fauxnic_fabric
  HIDES absl::str_format nlohmann_json::nlohmann_json)

fauxnic_layer(live FOLDER live
  SOURCES live_stimulus.cc output_file.cc server.cc
  USES fauxnic_driver fauxnic_report
  HIDES fauxnic_traces)

fauxnic_layer(launcher FOLDER launcher
  SOURCES command.cc fabric_process.cc keeper.cc launcher.cc processes.cc
  USES fauxnic_live
  HIDES absl::str_format)
target_compile_definitions(fauxnic_launcher PRIVATE
  FAUXNIC_PRELOAD_FROM_BIN="../${FAUXNIC_PRELOAD_DIR}/$<TARGET_FILE_NAME:fauxnic_preload>")

add_executable(fauxnic cli/main.cc cli/run_command.cc)
fauxnic_expose_folder(fauxnic PRIVATE cli)
fauxnic_configure(fauxnic)
target_link_libraries(fauxnic PRIVATE fauxnic_launcher CLI11::CLI11)
set_target_properties(fauxnic PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(fauxnic fauxnic_preload)
