fauxnic_layer(model_trace FOLDER .
  SOURCES
    jetty_follower.cc jetty_recorder.cc model_event_recorder.cc program_recorder.cc
    request_follower.cc run_recorder.cc work_lines.cc
  USES fauxnic_report fauxnic_traces)
