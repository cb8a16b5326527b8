target_sources(fauxnic PRIVATE cli/trace_command.cc cli/trace_views.cc)
target_link_libraries(fauxnic PRIVATE fauxnic_trace_tools fauxnic_trace_views)
