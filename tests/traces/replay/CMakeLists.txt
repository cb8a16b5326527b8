target_sources(unit_tests PRIVATE damaged_test.cc scanner_test.cc)
fauxnic_script_tests(recorded.sh traces)
fauxnic_script_tests(written.sh traces)
