pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/model/cuda/")
add_library(model STATIC ${sources})
target_link_libraries(model PUBLIC base PkgConfig::OPENBLAS)

include(io/io.cmake)
include(cuda/cuda.cmake)
