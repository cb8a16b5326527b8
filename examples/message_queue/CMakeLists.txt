cmake_minimum_required(VERSION 3.20)
project(message_queue C)

# The program knows only URMA, so UMDK's own headers and library would do too.
find_package(fauxnic REQUIRED COMPONENTS urma)
add_executable(message_queue main.c queue.c)
target_link_libraries(message_queue PRIVATE fauxnic::urma)
