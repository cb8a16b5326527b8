target_sources(unit_tests PRIVATE model_event_test.cc)
fauxnic_script_tests(scenario_recording.sh sim)
fauxnic_script_tests(trace_views.sh sim)
