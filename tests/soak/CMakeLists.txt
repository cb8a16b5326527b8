fauxnic_test_program(supervisor SOURCES supervisor.cc worker.cc USES fauxnic_verbs_rig)
fauxnic_expose_folder(supervisor PRIVATE .)
add_test(NAME soak
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/soak.sh" $<TARGET_FILE:fauxnic> $<TARGET_FILE:supervisor> 8)
set_tests_properties(soak PROPERTIES LABELS faults TIMEOUT 300)
