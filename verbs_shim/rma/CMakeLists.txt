# These run inside libc's system calls, even in a thread that a sanitizer has finished with. So they
# have no instrumentation, call no shared copy of an inline function and leave vector registers alone.
set(hook_sources syscall_hook.cc unmap_log.cc unmap_watch.cc)
set_source_files_properties(${hook_sources} PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-sanitize=all;-mno-sse")

# The test harness has this too.
fauxnic_layer(rma_connection FOLDER . SOURCES connection.cc USES PkgConfig::ibverbs)
target_include_directories(fauxnic_rma_connection PRIVATE include)

add_library(fauxnic_rma SHARED
  cache.cc cache_table.cc endpoint.cc lookup.cc request_chain.cc ${hook_sources})
fauxnic_configure(fauxnic_rma)
fauxnic_publish(fauxnic_rma AS rma HEADERS include/fauxnic EXPORTS exports.map)
# libc jumps into it for as long as the process lives.
target_link_options(fauxnic_rma PRIVATE "LINKER:-z,nodelete,--no-undefined")
target_link_libraries(fauxnic_rma
  PUBLIC $<BUILD_INTERFACE:PkgConfig::ibverbs> $<INSTALL_INTERFACE:PkgConfig::fauxnic_ibverbs>
  PRIVATE fauxnic_rma_connection)
