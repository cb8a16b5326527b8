# Applies the project's warnings and its sanitizers.
#
# GUEST code is loaded into other programs, which can't take AddressSanitizer's runtime that way.
# ThreadSanitizer's works, as long as the program has it too.
function(fauxnic_configure target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "GUEST" "" "")
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${FAUXNIC_WERROR}>:-Werror>)
  if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # It takes each included source for a header.
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage)
  endif()
  target_compile_definitions(${target} PRIVATE FAUXNIC_VERSION="${PROJECT_VERSION}")
  if(FAUXNIC_SANITIZE AND (NOT ARG_GUEST OR FAUXNIC_SANITIZE STREQUAL "thread"))
    target_compile_options(${target} PRIVATE -fsanitize=${FAUXNIC_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${FAUXNIC_SANITIZE})
  endif()
endfunction()

# Lets a target, and those that use it, include the headers of one folder by their full path.
#
# The source root is on nobody's include path. Each target gets a directory with a link to its own
# folder only, so an include that runs against the layers fails to compile.
function(fauxnic_expose_folder target scope folder)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  string(REGEX REPLACE "/$" "" folder "${folder}")
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE relative)
  set(root "${PROJECT_BINARY_DIR}/layers/${target}")
  set(link "${root}/${relative}")
  cmake_path(GET link PARENT_PATH parent)
  file(MAKE_DIRECTORY "${parent}")
  file(CREATE_LINK "${folder}" "${link}" SYMBOLIC)
  target_include_directories(${target} ${scope} "${root}")
endfunction()

# Makes the library fauxnic_<name> from one folder. USES are the libraries that its headers need,
# and HIDES those that only its sources do. HOT ones, which every packet goes through, are optimised
# together at link time.
function(fauxnic_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "GUEST;HOT" "FOLDER" "SOURCES;USES;HIDES")
  set(target fauxnic_${name})
  list(TRANSFORM ARG_SOURCES PREPEND "${ARG_FOLDER}/")
  add_library(${target} STATIC ${ARG_SOURCES})
  fauxnic_expose_folder(${target} PUBLIC "${ARG_FOLDER}")
  target_link_libraries(${target} PUBLIC ${ARG_USES} PRIVATE ${ARG_HIDES})
  if(ARG_GUEST)
    fauxnic_configure(${target} GUEST)
  else()
    fauxnic_configure(${target})
    # Layers also go into the installed libraries. Hidden functions can't be interposed, so they are
    # inlined and called as in an executable.
    set_target_properties(${target} PROPERTIES
      POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
      INTERPROCEDURAL_OPTIMIZATION_RELEASE ${ARG_HOT})
    # The vectoriser joins small fields into wide loads, which stall behind the stores to them.
    target_compile_options(${target} PRIVATE $<$<BOOL:${ARG_HOT}>:-fno-tree-slp-vectorize>)
  endif()
endfunction()
