# The libraries that relspeed itself needs. They are looked for together, so that one message says all that to install.
find_package(Threads REQUIRED)
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(JANSSON IMPORTED_TARGET GLOBAL jansson)
  pkg_check_modules(CURL IMPORTED_TARGET GLOBAL libcurl>=7.62)
endif()
find_path(CSV_INCLUDE_DIR csv.h)
find_library(CSV_LIBRARY csv)
find_path(UNISTRING_INCLUDE_DIR uniconv.h)
find_library(UNISTRING_LIBRARY unistring)

if(NOT (JANSSON_FOUND AND CURL_FOUND AND CSV_INCLUDE_DIR AND CSV_LIBRARY AND UNISTRING_INCLUDE_DIR AND UNISTRING_LIBRARY))
  message(FATAL_ERROR "Building relspeed needs pkg-config and the headers of jansson, libcurl, libcsv and libunistring. "
                      "On Debian or Ubuntu, run:\n"
                      " sudo apt install pkg-config libjansson-dev libcurl4-openssl-dev libcsv-dev libunistring-dev")
endif()
include_directories(SYSTEM ${CSV_INCLUDE_DIR} ${UNISTRING_INCLUDE_DIR})
