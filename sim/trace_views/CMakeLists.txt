fauxnic_layer(trace_views FOLDER .
  SOURCES life_collector.cc perfetto_timeline.cc request_life.cc request_story.cc request_table.cc
  USES fauxnic_report fauxnic_traces
  HIDES absl::str_format nlohmann_json::nlohmann_json)
