fauxnic_layer(traces FOLDER . SOURCES pcap_writer.cc USES fauxnic_transport HIDES PkgConfig::pcap)
