# The rings, which the collector reads and which the fabric writes too.
fauxnic_layer(journal FOLDER . GUEST SOURCES ring.cc USES fauxnic_channel)
target_compile_options(fauxnic_journal PRIVATE -fno-exceptions)
set_target_properties(fauxnic_journal PROPERTIES POSITION_INDEPENDENT_CODE ON)

set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
add_library(fauxnic_recorder MODULE
  completion_verbs.cc interpose.cc journal.cc object_verbs.cc post_verbs.cc provider.cc)
fauxnic_configure(fauxnic_recorder GUEST)
target_link_libraries(fauxnic_recorder PRIVATE fauxnic_hook fauxnic_journal ${CMAKE_DL_LIBS})
set_target_properties(fauxnic_recorder PROPERTIES
  OUTPUT_NAME fauxnic-recorder
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${FAUXNIC_PRELOAD_DIR}"
  LINK_DEPENDS "${exports}")
target_compile_options(fauxnic_recorder PRIVATE
  -fno-exceptions -fno-rtti -ftls-model=initial-exec -fvisibility=hidden)
# Like the shim, it needs only libc.
target_link_options(fauxnic_recorder PRIVATE
  -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${exports},--no-undefined,--gc-sections,--as-needed,-z,now")
