foreach(tool IN ITEMS diff import merge reduce show tail)
  fauxnic_script_tests(trace_${tool}.sh traces)
endforeach()
