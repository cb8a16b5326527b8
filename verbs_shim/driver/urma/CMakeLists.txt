target_sources(fauxnic_driver PRIVATE census.cc queues.cc rings.cc urma_dialect.cc)
target_link_libraries(fauxnic_driver PRIVATE fauxnic_urma_headers)
