cmake_minimum_required(VERSION 3.25)
project(pullback VERSION 0.1.0 LANGUAGES C CXX)

option(PULLBACK_CUDA "Build the CUDA executor" OFF)
option(PULLBACK_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# Only kernels and code that walks tensors gain from more than -O1, which compiles much faster.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(PULLBACK_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 CACHE STRING "GPU architectures")
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  enable_language(CUDA)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.8)
    message(FATAL_ERROR "Pullback needs CUDA 12.8 or later, to load programs. `scripts/setup cuda` installs one.")
  endif()
  # Debian 12's CMake does not know nvcc's flag for C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

# What every target of the project compiles with. Includes are relative to the repository's root. None of it
# reaches users of the installed libraries.
add_library(pullback_options INTERFACE)
target_include_directories(pullback_options INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_include_directories(pullback_options SYSTEM INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>)
target_compile_definitions(pullback_options INTERFACE $<BUILD_INTERFACE:PULLBACK_VERSION="${PROJECT_VERSION}">)
target_compile_options(pullback_options INTERFACE
  "$<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>>"
  "$<BUILD_INTERFACE:$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${PULLBACK_WERROR}>>:-Werror>>")

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(GTest CONFIG)

include(cmake/Simulators.cmake)
include(cmake/Compiler.cmake)
include(cmake/Kernels.cmake)
include(cmake/Precompile.cmake)

foreach(part proto core cuda reader server clients/cpp clients/cli)
  add_subdirectory(${part})
endforeach()
add_subdirectory(bench EXCLUDE_FROM_ALL)
if(GTest_FOUND)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
  add_subdirectory(tests/cli EXCLUDE_FROM_ALL)
endif()

include(cmake/Install.cmake)
include(cmake/Package.cmake)
