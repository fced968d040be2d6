file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(reporter STATIC ${sources})
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.62)
target_link_libraries(reporter PUBLIC base PkgConfig::CURL)

add_executable(relspeed main.c)
target_link_libraries(relspeed PRIVATE reporter)
