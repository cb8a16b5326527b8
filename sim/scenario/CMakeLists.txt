fauxnic_layer(scenario FOLDER .
  SOURCES
    entries.cc explicit_flows.cc groups.cc host_set.cc hpcc_flows.cc htsim_matrix.cc
    imported_workload.cc loader.cc pacing_keys.cc patterns.cc poisson.cc size_distribution.cc
    traces.cc workload.cc
  USES fauxnic_fabric fauxnic_replay)
