target_sources(fauxnic_driver PRIVATE
  address_book.cc completion_ring.cc efa_dialect.cc efa_objects.cc work_rings.cc)
target_link_libraries(fauxnic_driver PRIVATE absl::flat_hash_map)
