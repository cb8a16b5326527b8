fauxnic_layer(model_trace FOLDER .
  SOURCES model_event_recorder.cc request_follower.cc
  USES fauxnic_report fauxnic_traces)
