fauxnic_layer(trace_tools FOLDER .
  SOURCES linker.cc parts.cc tail.cc
  USES fauxnic_traces absl::flat_hash_set absl::node_hash_map)
