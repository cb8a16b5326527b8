# cmake/packages.txt names the Debian packages that provide these.
find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(ibverbs REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(simdjson REQUIRED IMPORTED_TARGET simdjson)
pkg_check_modules(systemc REQUIRED IMPORTED_TARGET systemc)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# SystemC's headers check that they are compiled as the library was, which on Debian is as C++17.
set(FAUXNIC_SYSTEMC_STANDARD 201703L CACHE STRING "The __cplusplus that SystemC was built with")
