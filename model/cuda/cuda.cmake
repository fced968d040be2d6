# Adds the CUDA back end to `model`, or a stand-in that says why there is none.
set(here ${CMAKE_CURRENT_LIST_DIR})
# These need no CUDA, so they are built and tested everywhere.
file(GLOB plain CONFIGURE_DEPENDS ${here}/tune/*.c ${here}/kernel.c ${here}/problem.c ${here}/dependent.c
     ${here}/sm90/lower.c ${here}/persistent/layers.c ${here}/persistent/program.c ${here}/persistent/tiles.c)
target_sources(model PRIVATE ${plain})
if(NOT RELSPEED_HAVE_CUDA)
  target_sources(model PRIVATE ${here}/absent.c)
  return()
endif()

file(GLOB_RECURSE host CONFIGURE_DEPENDS ${here}/*.c)
list(REMOVE_ITEM host ${here}/absent.c ${plain})
file(GLOB portable CONFIGURE_DEPENDS ${here}/kernels/*.cu)
set_source_files_properties(${portable} PROPERTIES COMPILE_OPTIONS "${RELSPEED_GPU_FLAGS}")
if(90 IN_LIST RELSPEED_BUILT_GPUS)
  list(REMOVE_ITEM host ${here}/sm90/absent.c)
  file(GLOB sm90 CONFIGURE_DEPENDS ${here}/sm90/*.cu)
  set_source_files_properties(${sm90} PROPERTIES COMPILE_OPTIONS -gencode=arch=compute_90a,code=sm_90a)
  set_source_files_properties(${here}/families.c PROPERTIES COMPILE_DEFINITIONS RN_HAVE_SM90)
endif()
string(JOIN "," gpu_list ${RELSPEED_BUILT_GPUS})
set_source_files_properties(${here}/device.c PROPERTIES COMPILE_DEFINITIONS "RN_GPUS=${gpu_list}")

find_library(CUPTI_LIBRARY cupti HINTS ${CUDAToolkit_LIBRARY_DIR} ${toolkit}/extras/CUPTI/lib64)
add_library(model_cuda OBJECT ${host} ${portable} ${sm90})
set_target_properties(model_cuda PROPERTIES CUDA_STANDARD 17)
target_include_directories(model_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR}
                           ${toolkit}/extras/CUPTI/include)
target_compile_definitions(model_cuda PRIVATE RN_NVCC_VERSION="${CMAKE_CUDA_COMPILER_VERSION}"
                           RN_CUPTI_PATH="${CUPTI_LIBRARY}")
target_compile_options(model_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--no-compress;-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
if(RELSPEED_WERROR)
  target_compile_options(model_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Werror>")
endif()
target_link_libraries(model_cuda PRIVATE base)
relspeed_embed(model_cuda model/cuda/sm90/presets.json)
# machine_code.c says why, and why the device code is not compressed.
target_link_options(model INTERFACE LINKER:--wrap=__cudaRegisterFatBinary,--wrap=__cudaRegisterFunction)

target_sources(model PRIVATE $<TARGET_OBJECTS:model_cuda>)
target_link_libraries(model PRIVATE CUDA::cudart CUDA::cublasLt ${CUDNN_LIBRARY} stdc++)
