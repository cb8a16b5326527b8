fauxnic_layer(faults FOLDER .
  SOURCES diagnosis.cc explainer.cc injector.cc outages.cc variation.cc
  USES fauxnic_report
  HIDES absl::str_format)
