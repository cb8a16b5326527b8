fauxnic_layer(findings FOLDER .
  SOURCES findings.cc junit.cc symboliser.cc
  USES fauxnic_report
  HIDES absl::str_format PkgConfig::dw PkgConfig::simdjson)
