include(GNUInstallDirs)

# The programs find these from their own place, so that an installed tree can be moved.
set(RELSPEED_DATA_DIR share/relspeed)
set(RELSPEED_MODULE_DIR lib/relspeed)

# One search path for libraries, built or installed. With two, CMake pads the first with empty entries, which the loader
# takes for the current folder.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

set(RELSPEED_GENERATED ${PROJECT_BINARY_DIR}/generated)
include(${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
set(commit_header ${RELSPEED_GENERATED}/commit.h)
add_custom_target(commit_header BYPRODUCTS ${commit_header} VERBATIM COMMENT "Finding the commit"
                  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_header} -P
                          ${CMAKE_CURRENT_LIST_DIR}/commit.cmake)

# A program made of this folder's main.c and `library`, with its manual page. It is installed as the component `name`.
function(add_program name library)
  add_executable(${name} main.c)
  target_link_libraries(${name} PRIVATE ${library})
  target_include_directories(${name} PRIVATE ${RELSPEED_GENERATED})
  add_dependencies(${name} commit_header)
  install(TARGETS ${name} DESTINATION bin COMPONENT ${name})

  if(NOT CMAKE_CROSSCOMPILING)
    set(page ${RELSPEED_GENERATED}/${name}.1)
    add_custom_command(OUTPUT ${page} COMMAND ${name} --man > ${page} DEPENDS ${name})
    add_custom_target(${name}_manual ALL DEPENDS ${page})
    install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT ${name})
  endif()
endfunction()
