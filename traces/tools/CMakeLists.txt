fauxnic_layer(trace_tools FOLDER .
  SOURCES
    causes.cc cursor.cc diff.cc essence.cc filter.cc interleaver.cc linker.cc merger.cc overview.cc
    parts.cc reducer.cc tail.cc wording.cc
    import/capture.cc import/draft.cc import/follower.cc import/importer.cc import/staging.cc
  USES fauxnic_traces absl::flat_hash_set absl::function_ref absl::node_hash_map
  HIDES absl::str_format PkgConfig::pcap)
