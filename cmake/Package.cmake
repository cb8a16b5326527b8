# The package that find_package(fauxnic) finds.
include(CMakePackageConfigHelpers)
# A project that builds fauxnic as a part of itself gets the same function.
include(cmake/fauxnicAddTest.cmake)

set(package_dir lib/cmake/fauxnic)
configure_package_config_file(cmake/fauxnicConfig.cmake.in package/fauxnicConfig.cmake
  INSTALL_DESTINATION ${package_dir} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(package/fauxnicConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/package/fauxnicConfig.cmake"
  "${PROJECT_BINARY_DIR}/package/fauxnicConfigVersion.cmake"
  cmake/fauxnicAddTest.cmake
  DESTINATION ${package_dir})
install(EXPORT fauxnicTargets NAMESPACE fauxnic:: DESTINATION ${package_dir})

# Puts a shared library in the package as fauxnic::<AS>, with the folder HEADERS as <fauxnic/...>.
#
# The library swallows the layers that it links, and shows only what the version script EXPORTS
# lists. So its users need none of our dependencies' headers.
function(fauxnic_publish target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "AS;HEADERS;EXPORTS" "")
  cmake_path(ABSOLUTE_PATH ARG_HEADERS)
  cmake_path(ABSOLUTE_PATH ARG_EXPORTS)
  add_library(fauxnic::${ARG_AS} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${ARG_AS}
    OUTPUT_NAME fauxnic-${ARG_AS}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    LINK_DEPENDS "${ARG_EXPORTS}")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${ARG_EXPORTS},--as-needed")
  target_compile_features(${target} INTERFACE cxx_std_17)

  set(root "${PROJECT_BINARY_DIR}/layers/${target}_headers")
  file(MAKE_DIRECTORY "${root}")
  file(CREATE_LINK "${ARG_HEADERS}" "${root}/fauxnic" SYMBOLIC)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${root}>")

  install(TARGETS ${target} EXPORT fauxnicTargets
    LIBRARY DESTINATION lib INCLUDES DESTINATION include)
  install(DIRECTORY "${ARG_HEADERS}/" DESTINATION include/fauxnic)
endfunction()
