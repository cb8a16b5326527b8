# These go beside the other test programs.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

add_subdirectory(model)
add_subdirectory(recorder)
add_subdirectory(replay)
add_subdirectory(tools)
