# fauxnic_add_test(NAME <name> [HOSTS <n>] [OPTIONS <option>...] COMMAND <program> [<argument>...])
#
# As add_test, but the command runs within `fauxnic run`. COMMAND comes last.
function(fauxnic_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 ARG "" "NAME;HOSTS" "OPTIONS;COMMAND")
  list(FIND ARG_KEYWORDS_MISSING_VALUES HOSTS hosts_at)
  if(NOT DEFINED ARG_NAME OR NOT DEFINED ARG_COMMAND OR hosts_at GREATER -1)
    message(FATAL_ERROR "fauxnic_add_test needs NAME and COMMAND, and a value after HOSTS")
  elseif(DEFINED ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "fauxnic_add_test doesn't know ${ARG_UNPARSED_ARGUMENTS}; "
      "options of `fauxnic run` go after OPTIONS")
  endif()
  set(hosts "")
  if(DEFINED ARG_HOSTS)
    set(hosts --hosts "${ARG_HOSTS}")
  endif()

  # A list would lose an argument that is empty or has a lone bracket, so each is passed by its name.
  set(part ours)
  set(arguments "")
  math(EXPR last "${ARGC} - 1")
  foreach(i RANGE ${last})
    if(part MATCHES "^arguments$")
      if(ARGV${i} MATCHES "^(NAME|HOSTS|OPTIONS|COMMAND)$")
        message(FATAL_ERROR "fauxnic_add_test takes ${ARGV${i}} only before the command")
      endif()
      string(APPEND arguments " \"\${ARGV${i}}\"")
    elseif(part MATCHES "^program$")
      set(program "${ARGV${i}}")
      set(part arguments)
    elseif(ARGV${i} MATCHES "^COMMAND$")
      set(part program)
    endif()
  endforeach()

  # It may name an executable target, even one that is yet to be defined.
  if(program MATCHES "^[A-Za-z0-9_.:+-]+$")
    set(type "$<$<TARGET_EXISTS:${program}>:$<TARGET_PROPERTY:${program},TYPE>>")
    set(built "$<STREQUAL:${type},EXECUTABLE>")
    set(program "$<${built}:$<TARGET_FILE:${program}>>$<$<NOT:${built}>:${program}>")
  endif()
  cmake_language(EVAL CODE "add_test(NAME \"\${ARG_NAME}\"
    COMMAND fauxnic::fauxnic run \${hosts} \${ARG_OPTIONS} -- \"\${program}\" ${arguments})")
endfunction()
