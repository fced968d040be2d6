# The library that relspeed injects into runners. It is loaded by programs that were built without sanitizers.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tracer MODULE ${sources})
set_target_properties(tracer PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden
                                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${RELSPEED_MODULE_DIR})
target_compile_options(tracer PRIVATE -fno-sanitize=all)
target_link_options(tracer PRIVATE -fno-sanitize=all LINKER:-z,nodelete)
target_link_libraries(tracer PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS tracer DESTINATION ${RELSPEED_MODULE_DIR} COMPONENT relspeed)
add_dependencies(relspeed tracer)
