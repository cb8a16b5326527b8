fauxnic_layer(lab FOLDER .
  SOURCES
    comparison.cc distribution.cc estimate.cc flow_tally.cc html_report.cc labels.cc page_data.cc
    result_reader.cc study.cc study_csv.cc text_table.cc
  USES fauxnic_core
  HIDES absl::str_format fauxnic_report nlohmann_json::nlohmann_json)

set(FAUXNIC_CHART_JS /usr/share/javascript/chart.js/chart.min.js
  CACHE FILEPATH "Chart.js 3.9, built for a script element, which goes into every report")
set(FAUXNIC_CHART_JS_LICENSE /usr/share/doc/libjs-chart.js/copyright
  CACHE FILEPATH "The licence of that copy, which goes in with it")
foreach(variable FAUXNIC_CHART_JS FAUXNIC_CHART_JS_LICENSE)
  if(NOT EXISTS "${${variable}}")
    message(FATAL_ERROR "There is no ${${variable}}. Install libjs-chart.js, or set ${variable}.")
  endif()
endforeach()

# Adds to `constants` one that holds these files. They are compiled in, so that there is no data
# folder to find.
function(fauxnic_embed name)
  string(APPEND constants "constexpr const char* ${name} = R\"embedded(")
  foreach(file IN LISTS ARGN)
    file(READ "${file}" text)
    string(APPEND constants "${text}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(constants "${constants})embedded\";\n" PARENT_SCOPE)
endfunction()

set(constants "")
fauxnic_embed(kPage page/page.html)
fauxnic_embed(kStyle page/style.css)
fauxnic_embed(kScript page/units.js page/plots.js page/charts.js page/page.js)
fauxnic_embed(kChartLibrary "${FAUXNIC_CHART_JS}")
fauxnic_embed(kChartNotice "${FAUXNIC_CHART_JS_LICENSE}")
file(CONFIGURE OUTPUT generated/page_files.inc CONTENT "@constants@" @ONLY)
target_include_directories(fauxnic_lab PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
