fauxnic_preloaded(checker
  SOURCES call_stacks.cc heap_watch.cc interpose_memory.cc ledger.cc ledger_memory.cc library.cc reporter.cc)
# Its `free` runs before any sanitizer has started.
target_compile_options(fauxnic_checker PRIVATE -fno-sanitize=all)
