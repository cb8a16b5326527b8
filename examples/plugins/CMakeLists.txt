cmake_minimum_required(VERSION 3.16)
project(fauxnic_plugins CXX)

find_package(fauxnic REQUIRED COMPONENTS plugin)
foreach(name aimd least_served_first)
  add_library(${name} MODULE ${name}.cc)
  set_target_properties(${name} PROPERTIES PREFIX "")
  target_link_libraries(${name} PRIVATE fauxnic::plugin)
endforeach()
