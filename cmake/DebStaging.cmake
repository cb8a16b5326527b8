# CPack runs this on the files that are about to be packed.

# Otherwise the packager's umask would decide who may enter the folders.
execute_process(COMMAND chmod -R u=rwX,go=rX "${CPACK_TEMPORARY_DIRECTORY}"
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND gzip -9n "${CPACK_TEMPORARY_DIRECTORY}/usr/share/man/man1/fauxnic.1"
  COMMAND_ERROR_IS_FATAL ANY)
