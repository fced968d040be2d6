file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(reporter STATIC ${sources})
target_link_libraries(reporter PUBLIC base)

add_executable(relspeed main.c)
target_link_libraries(relspeed PRIVATE reporter)
