fauxnic_layer(runner FOLDER .
  SOURCES
    flow_program.cc ideal_times.cc jetty_process.cc jetty_program.cc rc_program.cc replays.cc
    scenario_run.cc series_writer.cc synthetic_rings.cc trace_run.cc traffic.cc waveforms.cc
  USES fauxnic_faults fauxnic_model_trace fauxnic_report fauxnic_scenario
  HIDES absl::flat_hash_map absl::str_format)
