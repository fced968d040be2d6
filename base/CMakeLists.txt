file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(base STATIC ${sources})
target_link_libraries(base PUBLIC PkgConfig::JANSSON ${UNISTRING_LIBRARY} Threads::Threads m ${CMAKE_DL_LIBS})
set_property(SOURCE options.c PROPERTY COMPILE_DEFINITIONS RS_DATA_DIR="${RELSPEED_DATA_DIR}")
