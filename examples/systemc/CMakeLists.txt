cmake_minimum_required(VERSION 3.16)
project(two_hosts LANGUAGES CXX)

find_package(fauxnic 0.1 REQUIRED)

add_executable(two_hosts main.cc)
target_link_libraries(two_hosts PRIVATE fauxnic::systemc)
