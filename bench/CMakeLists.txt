file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(main|restart)\\.c$")
add_library(bench STATIC ${sources})
target_link_libraries(bench PUBLIC ddp model)

string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(STRIP "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}" flags)
if(RELSPEED_SANITIZE)
  string(APPEND flags " -fsanitize=address,undefined")
endif()
string(REGEX REPLACE "[\"\\;#]" "" flags "${flags}")
set_property(SOURCE session.c PROPERTY COMPILE_DEFINITIONS RN_BUILD_FLAGS="${flags}"
             RN_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")

add_program(rn50 bench)
target_sources(rn50 PRIVATE restart.c)
if(RELSPEED_HAVE_CUDA) # CMake takes nvcc's own folders for ones that the loader knows
  get_filename_component(cuda_libraries ${CUDA_cudart_LIBRARY} DIRECTORY)
  set_target_properties(rn50 PROPERTIES INSTALL_RPATH ${cuda_libraries})
endif()
