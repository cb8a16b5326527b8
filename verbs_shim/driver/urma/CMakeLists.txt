target_sources(fauxnic_driver PRIVATE urma_dialect.cc)
