# The installed module hides it.
fauxnic_layer(pause_frame FOLDER ../../sim/tlm SOURCES pause_frame.cc USES fauxnic_core)

fauxnic_layer(fuzz_targets FOLDER .
  SOURCES
    brief_run.cc captures.cc files.cc imports.cc packets.cc scenarios.cc target.cc traces.cc
    ../support/damage.cc
    client.cc client_memory.cc commands.cc control_steps.cc ring_steps.cc turn_taking_fabric.cc
    verbs_steps.cc
  USES fauxnic_lab fauxnic_live fauxnic_pause_frame fauxnic_runner fauxnic_trace_tools)
fauxnic_expose_folder(fauxnic_fuzz_targets PUBLIC ../support)
target_compile_definitions(fauxnic_fuzz_targets PUBLIC FUZZ_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
# See client_memory.h.
target_link_options(fauxnic_fuzz_targets INTERFACE
  "LINKER:--wrap=process_vm_readv,--wrap=process_vm_writev")

target_sources(unit_tests PRIVATE kept_inputs_test.cc)
target_link_libraries(unit_tests PRIVATE fauxnic_fuzz_targets)

# It links only under the preset `fuzz`. In the others it is there for the linter.
fauxnic_test_program(fuzzer SOURCES main.cc ../support/model_rig.cc USES fauxnic_fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
set_target_properties(fuzzer PROPERTIES EXCLUDE_FROM_ALL ON)

if(FAUXNIC_SANITIZE MATCHES fuzzer)
  # The edges that guide it, and that it counts, are the product's.
  foreach(target fuzzer fauxnic_fuzz_targets)
    target_compile_options(${target} PRIVATE -O1 -fno-sanitize=fuzzer-no-link,undefined)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 9)
  endforeach()
endif()
