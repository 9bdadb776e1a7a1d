find_package(Eigen3 3.4 CONFIG REQUIRED)
find_package(xsimd CONFIG REQUIRED)

# The reader of scenes needs these two and no more of the core.
add_library(pullback_errors STATIC base/errors.cc)
target_link_libraries(pullback_errors PUBLIC pullback_options absl::statusor absl::strings)
file(GLOB geometry_sources CONFIGURE_DEPENDS geometry/*.cc)
add_library(pullback_geometry STATIC ${geometry_sources})
target_link_libraries(pullback_geometry PUBLIC pullback_errors)
# An edge must give the same point from both of its faces, so no product may be fused with a sum.
target_compile_options(pullback_geometry PRIVATE -O2 -ffp-contract=off)

add_library(pullback_autodiff STATIC
  autodiff/derivatives.cc autodiff/emitter.cc autodiff/functions.cc autodiff/graph.cc)
target_link_libraries(pullback_autodiff PUBLIC pullback_options)
add_library(pullback_functions_main OBJECT autodiff/functions_main.cc)
target_link_libraries(pullback_functions_main PUBLIC pullback_autodiff)

set(generated ${PROJECT_BINARY_DIR}/generated)

# Links a simulator's functions.cc, and runs it to print their values and derivatives.
function(pullback_derive name)
  set(program generate_${name}_functions)
  add_executable(${program} simulators/${name}/functions.cc)
  target_link_libraries(${program} PRIVATE pullback_functions_main)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  file(MAKE_DIRECTORY ${generated}/${name})
  set(header ${generated}/${name}/functions.h)
  add_custom_command(OUTPUT ${header} COMMAND ${program} ${name} ${header} DEPENDS ${program}
                     COMMENT "Deriving the functions of ${name}")
  set(generated_headers ${generated_headers} ${header} PARENT_SCOPE)
endfunction()

# Sets `text` to a program with what it imports written out, so that a user's copy of it is whole.
function(pullback_read_program name)
  set(path simulators/${name}/${name}.py)
  file(READ ${path} text)
  string(REGEX MATCHALL "from [a-z_]+ import \\*\n" imports "${text}")
  foreach(import ${imports})
    string(REGEX REPLACE "from ([a-z_]+) .*" "\\1.py" file "${import}")
    file(GLOB found simulators/${name}/${file} simulators/${file})
    list(APPEND path ${found})
    file(READ ${found} part)
    string(REGEX REPLACE "^.*from pullback.language import \\*\n\n" "" part "${part}")
    string(REPLACE "${import}" "${part}" text "${text}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  set(text "${text}" PARENT_SCOPE)
endfunction()

list(SORT PULLBACK_SIMULATORS)
foreach(name ${PULLBACK_SIMULATORS})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/simulators/${name}/functions.cc)
    pullback_derive(${name})
  endif()
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/simulators/${name}/${name}.py)
    pullback_read_program(${name})
    file(CONFIGURE OUTPUT ${generated}/${name}/source.h @ONLY CONTENT
         "namespace pullback::@name@ {\ninline constexpr char kSource[] = R\"python(@text@)python\";\n}\n")
  endif()
  file(GLOB sources CONFIGURE_DEPENDS simulators/${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/functions\\.cc$")
  list(APPEND simulator_sources ${sources})
  string(APPEND registry "PULLBACK_SIMULATOR(${name})\n")
endforeach()
add_custom_target(pullback_generated_kernels DEPENDS ${generated_headers})
file(CONFIGURE OUTPUT ${generated}/simulators.inc CONTENT "${registry}")

set(kernel_flags -O2 -ffp-contract=fast -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Small arrays of SIMD batches stay in registers.
  list(APPEND kernel_flags --param=sra-max-scalarization-size-Ospeed=1024)
endif()
pullback_add_kernels(pullback_baseline_kernels BaselineKernels core/exec/cpu/target.h
                     "CpuTarget<xsimd::default_arch>" cc)
set_source_files_properties(${kernel_units} PROPERTIES COMPILE_OPTIONS "${kernel_flags}")
target_link_libraries(pullback_baseline_kernels PRIVATE xsimd)
set(kernel_objects $<TARGET_OBJECTS:pullback_baseline_kernels>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  pullback_add_kernels(pullback_avx2_kernels Avx2Kernels core/exec/cpu/target.h
                       "CpuTarget<xsimd::fma3<xsimd::avx2>>" cc)
  set_source_files_properties(${kernel_units} PROPERTIES COMPILE_OPTIONS "${kernel_flags};-mavx2;-mfma")
  target_link_libraries(pullback_avx2_kernels PRIVATE xsimd)
  list(APPEND kernel_objects $<TARGET_OBJECTS:pullback_avx2_kernels>)
  # Each further set adds to the build's time, so this one has only the simulators that were measured to gain.
  pullback_add_kernels(pullback_avx512_kernels Avx512Kernels core/exec/cpu/target.h "CpuTarget<xsimd::avx512f>" cc
                       bounce wave)
  # GCC 12 warns of the undefined lanes in its own intrinsics.
  set(wide_flags ${kernel_flags} -mfma -mavx512f -mavx512cd -mavx512dq -mavx512vl -Wno-uninitialized
                 $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  set_source_files_properties(${kernel_units} PROPERTIES COMPILE_OPTIONS "${wide_flags}")
  target_link_libraries(pullback_avx512_kernels PRIVATE xsimd)
  list(APPEND kernel_objects $<TARGET_OBJECTS:pullback_avx512_kernels>)
endif()

file(GLOB compiler_sources CONFIGURE_DEPENDS derivatives/*.cc ir/*.cc language/*.cc program/*.cc runtime/*.cc schedule/*.cc)
file(GLOB_RECURSE study_sources CONFIGURE_DEPENDS study/*.cc)
file(GLOB codegen_sources CONFIGURE_DEPENDS codegen/*.cc)
add_library(pullback_codegen OBJECT ${codegen_sources})
target_link_libraries(pullback_codegen PRIVATE pullback_options)
target_include_directories(pullback_codegen SYSTEM PRIVATE ${llvm_headers})
if(PULLBACK_CUDA)
  find_file(PULLBACK_LIBDEVICE libdevice.10.bc HINTS ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT} ${CMAKE_CUDA_COMPILER_LIBRARY_ROOT}
            PATH_SUFFIXES nvvm/libdevice REQUIRED)
  set_source_files_properties(codegen/gpu_back_end.cc PROPERTIES COMPILE_DEFINITIONS PULLBACK_LIBDEVICE="${PULLBACK_LIBDEVICE}")
endif()
target_precompile_headers(pullback_codegen PRIVATE <llvm/IR/IRBuilder.h> <llvm/IR/Module.h> runtime/task.h)

add_library(pullback_core STATIC
  ${compiler_sources} $<TARGET_OBJECTS:pullback_codegen>
  base/machine.cc base/tensor.cc
  cells/cell_stepper.cc cells/layout.cc
  exec/cpu/cpu_device.cc exec/cpu/thread_pool.cc exec/device.cc
  exec/gpu_stream.cc exec/graph_cache.cc exec/memory_pool.cc exec/resident_arrays.cc exec/staging.cc
  exec/stream.cc
  autodiff/elementary.cc expression/interval.cc expression/parser.cc expression/program.cc
  events/event_layout.cc events/event_simulator.cc events/findings.cc
  scene/binder.cc scene/bodies.cc scene/control.cc scene/domain.cc scene/linkage.cc scene/links.cc
  scene/parts.cc scene/problem.cc scene/scene.cc scene/schema.cc
  rollout/array_stepper.cc rollout/checkpoints.cc rollout/drive.cc rollout/duration.cc rollout/pick.cc rollout/rollout.cc rollout/selection.cc rollout/state_adjoint.cc
  rollout/stability.cc rollout/step_rows.cc rollout/transfers.cc rollout/vjp.cc
  simulators/outline.cc simulators/registry.cc ${simulator_sources}
  ${study_sources}
  ${kernel_objects})
add_dependencies(pullback_core pullback_generated_kernels)
# Debian's target would link a library that has only headers.
target_include_directories(pullback_core SYSTEM PRIVATE $<TARGET_PROPERTY:xsimd,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(pullback_core PUBLIC pullback_autodiff pullback_errors pullback_geometry Threads::Threads
                      PRIVATE absl::flat_hash_map $<BUILD_INTERFACE:Eigen3::Eigen> ${llvm_libraries})
set_source_files_properties(events/event_simulator.cc rollout/pick.cc
                            simulators/mpm/step_limit.cc simulators/springs/step_limit.cc
                            runtime/direct_solver.cc
                            PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(base/tensor.cc cells/layout.cc exec/stream.cc
                            runtime/launch.cc runtime/sparse_field.cc runtime/stencil_queue.cc runtime/task.cc program/cpu_runner.cc
                            rollout/transfers.cc study/objective/objective.cc
                            PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(runtime/band_solver.cc PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno")
set_source_files_properties(simulators/hybrid/accuracy.cc simulators/hybrid/dynamics.cc simulators/hybrid/firing.cc
                            simulators/hybrid/event_locator.cc simulators/hybrid/task.cc
                            PROPERTIES COMPILE_OPTIONS "${kernel_flags};-ffp-contract=off;-fno-trapping-math")
set_source_files_properties(study/clouds/chamfer.cc study/clouds/grid_mass.cc study/clouds/kd_tree.cc study/clouds/nearest.cc
                            study/clouds/packet_avx2.cc study/objective/shape_loss.cc PROPERTIES COMPILE_OPTIONS -O3)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_property(SOURCE study/clouds/packet_avx2.cc APPEND PROPERTY COMPILE_OPTIONS -mavx2 -mfma)
endif()
pullback_precompile(pullback_core rollout/simulator.h)
