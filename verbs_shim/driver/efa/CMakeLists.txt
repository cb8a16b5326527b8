target_sources(fauxnic_driver PRIVATE efa_dialect.cc)
