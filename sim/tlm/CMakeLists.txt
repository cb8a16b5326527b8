add_library(fauxnic_systemc SHARED
  dma_rings.cc ethernet_port.cc firmware.cc initiators.cc model_thread.cc nic_module.cc
  pause_frame.cc register_file.cc settings.cc)
fauxnic_expose_folder(fauxnic_systemc PRIVATE .)
fauxnic_configure(fauxnic_systemc)
fauxnic_publish(fauxnic_systemc AS systemc HEADERS include/fauxnic EXPORTS exports.map)
target_compile_definitions(fauxnic_systemc
  PUBLIC SC_CPLUSPLUS=${FAUXNIC_SYSTEMC_STANDARD}
  PRIVATE SC_INCLUDE_DYNAMIC_PROCESSES)
# The package finds SystemC under a name that can't clash with its user's.
target_link_libraries(fauxnic_systemc
  PUBLIC $<BUILD_INTERFACE:PkgConfig::systemc> $<INSTALL_INTERFACE:PkgConfig::fauxnic_systemc>
  PRIVATE fauxnic_report)
