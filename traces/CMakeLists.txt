fauxnic_layer(traces FOLDER .
  SOURCES
    census.cc line_source.cc parser.cc pcap_writer.cc reader.cc scanner.cc vocabulary.cc writer.cc
  USES fauxnic_transport absl::flat_hash_map absl::inlined_vector
  HIDES nlohmann_json::nlohmann_json PkgConfig::pcap PkgConfig::simdjson PkgConfig::zstd)
target_include_directories(fauxnic_traces SYSTEM PUBLIC ${ibverbs_INCLUDE_DIRS})

add_subdirectory(tools)
