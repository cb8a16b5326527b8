fauxnic_layer(record FOLDER .
  SOURCES collector.cc model_feed.cc ring_reader.cc trace_output.cc transcriber.cc
  USES fauxnic_journal fauxnic_traces
  HIDES fauxnic_model_trace fauxnic_trace_tools)
