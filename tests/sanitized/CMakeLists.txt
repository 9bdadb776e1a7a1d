# A project of its own, for Clang, which scripts/sanitize builds beside the ordinary build in BUILD. It takes the
# kernels, the generated code and the command line's parser from there: a sanitiser cannot see inside device
# memory, and they are slow to compile.
cmake_minimum_required(VERSION 3.25)
project(pullback_sanitized LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)

foreach(package Threads Protobuf OpenSSL JPEG PNG)
  find_package(${package} REQUIRED)
endforeach()
foreach(package absl gRPC GTest Eigen3 prometheus-cpp yaml-cpp)
  find_package(${package} CONFIG REQUIRED)
endforeach()

include(${root}/cmake/Compiler.cmake)

include_directories(${root})
include_directories(SYSTEM ${BUILD}/generated)
add_compile_definitions(NDEBUG PULLBACK_VERSION="sanitized")
add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer)
link_libraries(
  ${BUILD}/clients/cpp/libpullback_client.a ${BUILD}/proto/libpullback_proto.a ${BUILD}/core/libpullback_core.a
  ${BUILD}/core/libpullback_autodiff.a ${BUILD}/core/libpullback_geometry.a ${BUILD}/core/libpullback_errors.a
  absl::statusor absl::flat_hash_map absl::str_format Eigen3::Eigen
  gRPC::grpc++ gRPC::grpc++_reflection protobuf::libprotobuf prometheus-cpp::pull OpenSSL::Crypto JPEG::JPEG PNG::PNG
  yaml-cpp exif zip Threads::Threads ${llvm_libraries})

set(threaded quota/budget quota/caller quota/scheduler quota/users sessions/held_bytes sessions/session sessions/sessions)
list(TRANSFORM threaded REPLACE ".+" "${root}/server/\\0.cc")
# Sessions share tensors, and TSan must see the counts of their holders wherever the last may let go.
file(GLOB holders CONFIGURE_DEPENDS ${root}/core/scene/*.cc ${root}/core/base/tensor.cc)
add_executable(threads_test threads_test.cc ${threaded} ${holders})
target_compile_options(threads_test PRIVATE -fsanitize=thread)
target_link_libraries(threads_test PRIVATE -fsanitize=thread GTest::gtest_main)

# The check `function` reads the bytes before a function, which a program's machine code lacks.
set(checks -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=function -fno-sanitize-recover=all)
function(pullback_checked name precompiled)
  add_library(${name} OBJECT ${ARGN})
  target_compile_options(${name} PUBLIC ${checks})
  target_link_options(${name} PUBLIC ${checks})
  target_precompile_headers(${name} PRIVATE <algorithm> <functional> <map> <absl/status/statusor.h>
                                            <absl/strings/str_cat.h> ${precompiled})
endfunction()

file(GLOB_RECURSE core CONFIGURE_DEPENDS ${root}/core/*.cc)
list(FILTER core EXCLUDE REGEX "simulators/.*/functions\\.cc$|_main\\.cc$|/codegen/|/(emitter|direct_solver)\\.cc$")
pullback_checked(core <vector> ${core} ${root}/cuda/no_cuda.cc)

file(GLOB_RECURSE server CONFIGURE_DEPENDS ${root}/server/*.cc)
file(GLOB_RECURSE readers CONFIGURE_DEPENDS ${root}/reader/*.cc)
pullback_checked(server <pullback/v1/service.pb.h> ${server} ${readers} ${root}/proto/attachment.cc)
target_compile_options(server PRIVATE -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/ignored.txt)

set(unchecked ${BUILD}/server/libpullback_server.a ${BUILD}/clients/cli/libpullback_cli.a ${BUILD}/clients/cpp/libpullback_client.a
              ${BUILD}/proto/libpullback_proto.a)
file(GLOB_RECURSE commands ${BUILD}/clients/cli/CMakeFiles/pullback.dir/*.o)
add_executable(pullback ${commands})
target_link_libraries(pullback PRIVATE core server ${unchecked} csv)

add_executable(fuzz fuzz_main.cc fuzz_targets.cc sandbox.cc)
target_link_libraries(fuzz PRIVATE core server ${unchecked} -fsanitize=fuzzer)
