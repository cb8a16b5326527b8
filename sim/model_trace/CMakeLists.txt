fauxnic_layer(model_trace FOLDER .
  SOURCES
  SOURCES
    jetty_follower.cc jetty_recorder.cc model_event_recorder.cc program_recorder.cc
    request_follower.cc run_recorder.cc work_lines.cc
  USES fauxnic_report fauxnic_traces)

fauxnic_layer(trace_views FOLDER .
  SOURCES life_collector.cc perfetto_timeline.cc request_life.cc request_story.cc request_table.cc
  USES fauxnic_report fauxnic_traces
  HIDES absl::str_format nlohmann_json::nlohmann_json)
