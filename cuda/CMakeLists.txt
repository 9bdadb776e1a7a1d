if(NOT PULLBACK_CUDA)
  add_library(pullback_cuda STATIC no_cuda.cc)
  target_link_libraries(pullback_cuda PUBLIC pullback_core)
  return()
endif()

pullback_add_kernels(pullback_cuda_kernels CudaKernels cuda/target.cuh CudaTarget cu)
# Uncompressed, the kernels are two thirds of each program.
set(cuda_flags --expt-relaxed-constexpr -Xfatbin=-compress-all --compress-mode=size
               $<$<BOOL:${PULLBACK_WERROR}>:--Werror=all-warnings>)
set_source_files_properties(${kernel_units} PROPERTIES COMPILE_OPTIONS "${cuda_flags}")

# The runtime is linked statically and loads the driver on first use, so the binary runs without one.
add_library(pullback_cuda STATIC cuda_device.cc $<TARGET_OBJECTS:pullback_cuda_kernels>)
target_include_directories(pullback_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
find_library(PULLBACK_CUDART cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
target_link_libraries(pullback_cuda PUBLIC pullback_core PRIVATE ${PULLBACK_CUDART} ${CMAKE_DL_LIBS} rt)
