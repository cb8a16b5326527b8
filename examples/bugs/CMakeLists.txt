cmake_minimum_required(VERSION 3.20)
project(bugs CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(Threads REQUIRED)

# They know nothing of fauxnic but its variable for the host. With -g, findings have lines.
foreach(bug
    late_receive never_signalled small_cq missed_event early_reuse abandoned_read stale_cache
    wrong_ack early_destroy wrong_address early_disconnect relaxed_flag)
  add_executable(${bug} ${bug}.cc)
  target_compile_options(${bug} PRIVATE -g)
  target_link_libraries(${bug} PRIVATE ibverbs rdmacm Threads::Threads)
endforeach()
