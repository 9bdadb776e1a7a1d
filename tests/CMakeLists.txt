find_package(Eigen3 3.4 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

pullback_add_kernels(pullback_gpu_like_kernels GpuLikeKernels tests/support/gpu_like_target.h GpuLikeTarget cc)

find_package(Boost CONFIG REQUIRED COMPONENTS context)
if(PULLBACK_CUDA)
  find_program(PULLBACK_PTXAS ptxas HINTS ${CMAKE_CUDA_COMPILER}/.. REQUIRED)
endif()
add_library(pullback_gpu_like STATIC support/gpu_like_device.cc support/imitated_kernel.cc $<TARGET_OBJECTS:pullback_gpu_like_kernels>)
target_include_directories(pullback_gpu_like SYSTEM PRIVATE ${llvm_headers})
target_compile_definitions(pullback_gpu_like PRIVATE PULLBACK_PTXAS="${PULLBACK_PTXAS}")
target_link_libraries(pullback_gpu_like PUBLIC pullback_core PRIVATE Boost::context)

add_executable(pullback_gpu_like_server support/gpu_like_server.cc)
target_link_libraries(pullback_gpu_like_server PRIVATE pullback_gpu_like pullback_server)

file(GLOB_RECURSE core_tests CONFIGURE_DEPENDS core/*_test.cc)
add_executable(pullback_tests ${core_tests} support/fixtures.cc support/scene_fixtures.cc)
target_link_libraries(pullback_tests PRIVATE pullback_autodiff pullback_cli pullback_cuda pullback_gpu_like
                                             pullback_server yaml-cpp Eigen3::Eigen GTest::gmock GTest::gtest_main)
target_compile_definitions(pullback_tests PRIVATE PULLBACK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests compile much faster unoptimised, and spend their time in the libraries.
target_compile_options(pullback_tests PRIVATE -O0)
pullback_precompile(pullback_tests support/fixtures.h)
