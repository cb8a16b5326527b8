# The Debian package, which `./dev package` makes.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The fauxnic authors" CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION "\
Unmodified verbs programs run on it with no hardware, kernel module or root.
It also records and replays their traffic, and simulates whole networks.
To see it work, run /usr/share/fauxnic/demo.sh.")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/DebStaging.cmake")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libibverbs loads its providers by name, which dpkg-shlibdeps can't see.
set(CPACK_DEBIAN_PACKAGE_DEPENDS ibverbs-providers)
# What the demo runs.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ibverbs-utils, iproute2, perftest, rdmacm-utils")
# What builds against the libraries.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "cmake, libgmock-dev, libgtest-dev, libibverbs-dev, libsystemc-dev, pkgconf")

include(CPack)
