file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(reporter STATIC ${sources})
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.62)
target_link_libraries(reporter PUBLIC base PkgConfig::CURL)

# The program carries these files inside it, each as the initialiser of a string.
foreach(template templates/github/speed.yml templates/gitlab/speed.yml reporter/isolate/redirect.py)
  file(READ ${PROJECT_SOURCE_DIR}/${template} bytes HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes ${bytes})
  file(CONFIGURE OUTPUT ${RELSPEED_GENERATED}/${template}.bytes CONTENT "${bytes}0\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${template})
endforeach()
set_property(SOURCE init/workflow.c isolate/redirect.c PROPERTY INCLUDE_DIRECTORIES ${RELSPEED_GENERATED})

add_program(relspeed reporter)
