# The installed headers that a plug-in is built against. The built-in policies use them too.
add_library(fauxnic_plugin INTERFACE)
add_library(fauxnic::plugin ALIAS fauxnic_plugin)
set_target_properties(fauxnic_plugin PROPERTIES EXPORT_NAME plugin)
target_compile_features(fauxnic_plugin INTERFACE cxx_std_20)
target_include_directories(fauxnic_plugin INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
install(TARGETS fauxnic_plugin EXPORT fauxnicTargets INCLUDES DESTINATION include)
install(DIRECTORY include/fauxnic DESTINATION include)

fauxnic_layer(core FOLDER . HOT
  SOURCES
    address.cc address_text.cc assignments.cc event_heap.cc event_queue.cc event_wheel.cc
    packet.cc quantity.cc schema.cc text_file.cc
  USES fauxnic_plugin absl::status absl::statusor absl::strings
  HIDES tomlplusplus::tomlplusplus)
