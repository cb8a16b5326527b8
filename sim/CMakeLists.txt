fauxnic_layer(network FOLDER network HOT
  SOURCES
    deadlock.cc hpcc_topology.cc link.cc network.cc network_settings.cc router.cc switch.cc
    topology.cc
  USES fauxnic_core)

fauxnic_layer(fabric FOLDER fabric
  SOURCES config.cc fabric.cc fault_config.cc pacing_config.cc policy_catalogue.cc systemc_host.cc
  USES fauxnic_network fauxnic_nic_model
  HIDES absl::str_format PkgConfig::systemc ${CMAKE_DL_LIBS})
target_compile_definitions(fauxnic_fabric PRIVATE SC_CPLUSPLUS=${FAUXNIC_SYSTEMC_STANDARD})
# SystemC's library must be able to see its sc_main.
set_source_files_properties(fabric/systemc_host.cc PROPERTIES COMPILE_OPTIONS -fvisibility=default)

fauxnic_layer(report FOLDER report
  SOURCES
    csv.cc latency_histogram.cc latency_ledger.cc output_file.cc recordings.cc report.cc result.cc
    statistics.cc summary.cc
    fairness.cc histogram.cc pacing_meter.cc pause_clock.cc timeline_recorder.cc jetty_ledger.cc
  USES fauxnic_channel fauxnic_fabric
  HIDES absl::str_format fauxnic_traces nlohmann_json::nlohmann_json)

add_subdirectory(faults)
add_subdirectory(checker)
add_subdirectory(lab)
add_subdirectory(model_trace)
add_subdirectory(trace_views)
add_subdirectory(record)
add_subdirectory(replay)
add_subdirectory(scenario)
add_subdirectory(runner)

fauxnic_layer(live FOLDER live
  SOURCES
    clock_file.cc live_oversight.cc live_stimulus.cc quiet_detector.cc server.cc task_tree.cc
    trapped_counter.cc virtual_stimulus.cc waiting_threads.cc
  USES fauxnic_driver fauxnic_faults fauxnic_findings fauxnic_report
  HIDES fauxnic_record)

fauxnic_layer(launcher FOLDER launcher
  SOURCES
    attachment.cc command.cc exploration.cc fabric_process.cc hardware.cc hosts.cc interruptions.cc
    keeper.cc lasting_fabric.cc launcher.cc lending.cc machine_listeners.cc processes.cc
    recording.cc say.cc socket_file.cc subprocess.cc
  USES fauxnic_live fauxnic_record
  HIDES absl::str_format)
target_compile_definitions(fauxnic_launcher PRIVATE
  FAUXNIC_CHECKER_FROM_BIN="../${FAUXNIC_PRELOAD_DIR}/$<TARGET_FILE_NAME:fauxnic_checker>"
  FAUXNIC_CLOCK_FROM_BIN="../${FAUXNIC_PRELOAD_DIR}/$<TARGET_FILE_NAME:fauxnic_clock>"
  FAUXNIC_PRELOAD_FROM_BIN="../${FAUXNIC_PRELOAD_DIR}/$<TARGET_FILE_NAME:fauxnic_preload>"
  FAUXNIC_RECORDER_FROM_BIN="../${FAUXNIC_PRELOAD_DIR}/$<TARGET_FILE_NAME:fauxnic_recorder>"
  FAUXNIC_URMA_FROM_BIN="../${FAUXNIC_PRELOAD_DIR}/$<TARGET_SONAME_FILE_NAME:fauxnic_urma>")

fauxnic_layer(sweep FOLDER sweep
  SOURCES
    axis.cc errand.cc fingerprint.cc folder.cc inspection.cc lock_file.cc plan.cc rank.cc sweep.cc
    worker.cc
  USES fauxnic_launcher
  HIDES absl::str_format fauxnic_lab PkgConfig::isal)

add_subdirectory(doctor)

# The first two have CLI11, which a unity build then compiles once.
add_executable(fauxnic
  cli/command_line.cc cli/main.cc
  cli/bash_completion.cc cli/doctor_command.cc cli/fabric_arguments.cc cli/fault_command.cc
  cli/huge_pages.cc cli/live_arguments.cc cli/man_page.cc cli/profile_command.cc
  cli/progress_bar.cc cli/record_command.cc cli/recording_arguments.cc cli/replay_command.cc
  cli/report_command.cc cli/rsh_command.cc cli/run_command.cc cli/serve_command.cc
  cli/sim_command.cc cli/sweep_command.cc cli/trace_command.cc cli/trace_views.cc
  cli/typed_options.cc cli/wait_command.cc)
fauxnic_expose_folder(fauxnic PRIVATE cli)
fauxnic_configure(fauxnic)
target_link_libraries(fauxnic PRIVATE
  fauxnic_doctor fauxnic_lab fauxnic_launcher fauxnic_record fauxnic_runner fauxnic_sweep
  fauxnic_trace_tools fauxnic_trace_views absl::str_format CLI11::CLI11)
add_executable(fauxnic::fauxnic ALIAS fauxnic)
# An outer project's tests need it without linking it, so it is built even if our folder is excluded.
set_target_properties(fauxnic PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin" EXCLUDE_FROM_ALL OFF)
add_dependencies(fauxnic fauxnic_checker fauxnic_clock fauxnic_preload fauxnic_recorder fauxnic_urma)

# The program describes itself, so these can't drift from its options.
add_custom_command(TARGET fauxnic POST_BUILD
  COMMAND fauxnic --man-page > fauxnic.1
  COMMAND fauxnic --bash-completion > fauxnic.bash
  BYPRODUCTS fauxnic.1 fauxnic.bash
  VERBATIM)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/fauxnic.1" DESTINATION share/man/man1)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/fauxnic.bash"
  DESTINATION share/bash-completion/completions RENAME fauxnic)

# Building the program must build all that `cmake --install` installs.
add_subdirectory(testing)
add_subdirectory(tlm)
add_dependencies(fauxnic fauxnic_probe fauxnic_systemc fauxnic_testing)
