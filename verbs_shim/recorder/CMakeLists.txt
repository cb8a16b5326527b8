# The rings, which the collector reads and which the fabric writes too.
fauxnic_layer(journal FOLDER . GUEST SOURCES ring.cc USES fauxnic_channel)
target_compile_options(fauxnic_journal PRIVATE -fno-exceptions)
set_target_properties(fauxnic_journal PROPERTIES POSITION_INDEPENDENT_CODE ON)

fauxnic_preloaded(recorder
  SOURCES
    completion_verbs.cc efa_calls.cc interpose.cc journal.cc object_verbs.cc post_verbs.cc
    provider.cc requests.cc urma_calls.cc urma_requests.cc
  USES fauxnic_journal fauxnic_urma_headers)
# For the constants of the trace's vocabulary, and for liburma's table.
foreach(folder ../../traces ../urma)
  fauxnic_expose_folder(fauxnic_recorder PRIVATE ${folder})
endforeach()
target_compile_options(fauxnic_recorder PRIVATE -fvisibility=hidden)
