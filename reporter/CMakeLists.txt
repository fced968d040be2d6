file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(reporter STATIC ${sources})
target_link_libraries(reporter PUBLIC base PkgConfig::CURL ${CSV_LIBRARY})

# The program carries these files and the pages' styles inside it, each as the initialiser of a string.
file(GLOB_RECURSE styles CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.css)
file(GLOB_RECURSE templates CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/templates/speed*.yml)
foreach(embedded ${templates} reporter/isolate/redirect.py
                 reporter/read/table/built_in.json ${styles})
  file(READ ${PROJECT_SOURCE_DIR}/${embedded} bytes HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes ${bytes})
  file(CONFIGURE OUTPUT ${RELSPEED_GENERATED}/${embedded}.bytes CONTENT "${bytes}0\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${embedded})
endforeach()
target_include_directories(reporter PRIVATE ${RELSPEED_GENERATED})
add_dependencies(reporter commit_header)

add_program(relspeed reporter)
set_property(SOURCE measure/injection.c PROPERTY COMPILE_DEFINITIONS RELSPEED_DATA_DIR="${RELSPEED_DATA_DIR}"
                                                                     RELSPEED_MODULE_DIR="${RELSPEED_MODULE_DIR}")
