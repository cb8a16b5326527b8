fauxnic_test_program(recorded_program SOURCES recorded_program.cc USES fauxnic_verbs_rig)
fauxnic_script_tests(recording.sh traces)

# For tests/bench/recording.sh.
fauxnic_test_program(call_timer SOURCES call_timer.cc USES fauxnic_verbs_rig)
target_compile_options(call_timer PRIVATE -O2)
