pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas)
find_package(OpenMP REQUIRED COMPONENTS C)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/model/cuda/")
add_library(model STATIC ${sources})
target_link_libraries(model PUBLIC base PkgConfig::OPENBLAS)
target_link_libraries(model PRIVATE OpenMP::OpenMP_C)

# Loops over whole tensors and matrices are optimised in every build type: tests would take minutes otherwise.
file(GLOB_RECURSE numeric CONFIGURE_DEPENDS *.c)
list(FILTER numeric INCLUDE REGEX "/model/(cpu/|reference/|check/|graph/dtype|cuda/tune/(estimator|prior))")
set_source_files_properties(${numeric} PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")

include(io/io.cmake)
include(cuda/cuda.cmake)
