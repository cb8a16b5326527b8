fauxnic_layer(runner FOLDER .
  SOURCES
    flow_program.cc scenario_run.cc series_writer.cc synthetic_rings.cc traffic.cc waveforms.cc
    ideal_times.cc
  USES fauxnic_report fauxnic_scenario
  HIDES absl::str_format)
