target_sources(unit_tests PRIVATE model_event_test.cc)
fauxnic_script_tests(scenario_recording.sh traces)
fauxnic_script_tests(trace_views.sh traces)
