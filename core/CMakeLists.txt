fauxnic_layer(core FOLDER . HOT
  SOURCES address.cc assignments.cc event_queue.cc packet.cc quantity.cc schema.cc text_file.cc
  USES absl::status absl::statusor absl::strings
  HIDES tomlplusplus::tomlplusplus)
