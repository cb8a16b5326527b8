fauxnic_layer(replay FOLDER .
  SOURCES
    hardware_replay.cc hardware_target.cc matcher.cc model_jetty.cc model_replay.cc model_target.cc
    model_target_requests.cc planner.cc player.cc qp_attributes.cc script.cc stragglers.cc survey.cc
    synthesiser.cc
  USES fauxnic_fabric fauxnic_model_trace fauxnic_traces absl::node_hash_map
  HIDES absl::flat_hash_set absl::str_format PkgConfig::ibverbs)
