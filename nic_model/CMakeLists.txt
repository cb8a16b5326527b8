# The ring formats stand alone, since the shim includes them and nothing else of the model.
add_library(fauxnic_abi INTERFACE)
fauxnic_expose_folder(fauxnic_abi INTERFACE abi)

fauxnic_layer(nic_model FOLDER . HOT
  SOURCES
    cache.cc completion_queue.cc dma_channel.cc dma_engine.cc late_stores.cc mmu.cc native_rings.cc
    nic.cc page_faults.cc page_table.cc pcie.cc profile_files.cc profile_settings.cc qp_table.cc
    queue_pair.cc receive_buffer.cc receive_claims.cc receive_queue.cc send_queue.cc
    shared_completion_ring.cc transmitter.cc xrc.cc
    pacing/flow_heap.cc pacing/group.cc pacing/pace.cc pacing/pacer.cc pacing/policies.cc
    pacing/rate_table.cc pacing/timing_wheel.cc pacing/token_bucket.cc
    jetty/account.cc jetty/channel.cc jetty/inbox.cc jetty/jetty.cc jetty/jfr.cc jetty/jfs.cc
    jetty/switchboard.cc
  USES fauxnic_transport
  HIDES absl::flat_hash_set)

# The built-in profiles are compiled in, so that there is no data folder to find.
set(entries "")
foreach(name generic ideal cx3-40g cx5-100g cx6-200g mlx5 efa ub)
  file(READ profiles/${name}.toml text)
  string(APPEND entries "{\"${name}\", R\"toml(${text})toml\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profiles/${name}.toml)
endforeach()
file(CONFIGURE OUTPUT generated/built_in_profiles.inc CONTENT "@entries@" @ONLY)
target_include_directories(fauxnic_nic_model PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
