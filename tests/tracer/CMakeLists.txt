# The stand-in is called libcuda.so.1, since the tracer asks the driver too. Tests link to it as CUPTI where they like.
set(folder ${CMAKE_CURRENT_BINARY_DIR})
add_library(fake_cupti SHARED fake_cupti.c)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
add_executable(fake_program fake_program.c)
target_link_libraries(fake_program PRIVATE fake_cupti Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(fake_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder} INSTALL_RPATH ${folder})

# A copy of the tracer that the sanitizers watch, with small files.
get_target_property(sources tracer SOURCES)
add_library(small_tracer MODULE ${sources})
set_target_properties(small_tracer PROPERTIES PREFIX "")
target_compile_definitions(small_tracer PRIVATE RS_TRACE_FILE_BYTES=300000)
target_link_libraries(small_tracer PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
