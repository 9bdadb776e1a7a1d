find_package(Eigen3 3.4 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

pullback_add_kernels(pullback_gpu_like_kernels GpuLikeKernels tests/support/gpu_like_target.h GpuLikeTarget cc)

file(GLOB core_tests CONFIGURE_DEPENDS core/*_test.cc)
add_executable(pullback_tests ${core_tests} support/fixtures.cc support/gpu_like_device.cc support/scene_fixtures.cc)
target_link_libraries(pullback_tests PRIVATE pullback_autodiff pullback_cli pullback_cuda pullback_gpu_like_kernels
                                             pullback_server yaml-cpp Eigen3::Eigen GTest::gmock GTest::gtest_main)
target_compile_definitions(pullback_tests PRIVATE PULLBACK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests compile much faster unoptimised, and spend their time in the libraries.
target_compile_options(pullback_tests PRIVATE -O0)
set_source_files_properties(support/gpu_like_device.cc PROPERTIES COMPILE_OPTIONS -O1)
pullback_precompile(pullback_tests support/fixtures.h)
