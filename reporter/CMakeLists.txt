file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(reporter STATIC ${sources})
target_link_libraries(reporter PUBLIC base PkgConfig::CURL ${CSV_LIBRARY})

# The program carries these files and the pages' styles inside it.
file(GLOB_RECURSE styles CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.css)
file(GLOB_RECURSE templates CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/templates/speed*.yml)
relspeed_embed(reporter ${templates} reporter/isolate/redirect.py reporter/read/table/built_in.json ${styles})
add_dependencies(reporter commit_header)

add_program(relspeed reporter)
set_property(SOURCE measure/injection.c PROPERTY COMPILE_DEFINITIONS RELSPEED_DATA_DIR="${RELSPEED_DATA_DIR}"
                                                                     RELSPEED_MODULE_DIR="${RELSPEED_MODULE_DIR}")
