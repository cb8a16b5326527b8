target_sources(unit_tests PRIVATE model_event_test.cc)
