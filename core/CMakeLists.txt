find_package(Eigen3 3.4 CONFIG REQUIRED)
find_package(xsimd CONFIG REQUIRED)

add_library(pullback_autodiff STATIC
  autodiff/derivatives.cc autodiff/emitter.cc autodiff/generator.cc autodiff/graph.cc
  autodiff/tracer.cc)
target_link_libraries(pullback_autodiff PUBLIC pullback_options)
add_library(pullback_generator_main OBJECT autodiff/generator_main.cc)
target_link_libraries(pullback_generator_main PUBLIC pullback_autodiff)

set(generated ${PROJECT_BINARY_DIR}/generated)
list(SORT PULLBACK_SIMULATORS)
foreach(name ${PULLBACK_SIMULATORS})
  add_executable(generate_${name} simulators/${name}/physics.cc)
  target_link_libraries(generate_${name} PRIVATE pullback_generator_main)
  set_target_properties(generate_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  file(MAKE_DIRECTORY ${generated}/${name})
  set(headers ${generated}/${name}/kernels.h ${generated}/${name}/specs.h)
  add_custom_command(OUTPUT ${headers} COMMAND generate_${name} ${name} ${headers} DEPENDS generate_${name}
                     COMMENT "Deriving the kernels of ${name}")
  list(APPEND generated_headers ${headers})
  file(GLOB sources CONFIGURE_DEPENDS simulators/${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/physics\\.cc$")
  list(APPEND simulator_sources ${sources})
  string(APPEND registry "PULLBACK_SIMULATOR(${name})\n")
endforeach()
add_custom_target(pullback_generated_kernels DEPENDS ${generated_headers})
file(CONFIGURE OUTPUT ${generated}/simulators.inc CONTENT "${registry}")

set(kernel_flags -O2 -ffp-contract=fast -fno-math-errno)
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
endif()

add_library(pullback_core STATIC
  base/errors.cc base/machine.cc base/tensor.cc
  exec/batching_stream.cc exec/cpu/cpu_device.cc exec/cpu/team.cc exec/device.cc exec/field_layout.cc
  exec/memory_pool.cc exec/resident_arrays.cc
  expression/functions.cc expression/lexer.cc expression/parser.cc expression/program.cc
  scene/boxes.cc scene/problem.cc scene/scene.cc scene/schema.cc
  rollout/checkpoints.cc rollout/rollout.cc rollout/selection.cc rollout/vjp.cc
  step/staged_simulator.cc step/step_builder.cc step/step_program.cc
  simulators/control.cc simulators/registry.cc ${simulator_sources}
  study/device_check.cc study/evaluate.cc study/gradient_check.cc study/minimize.cc study/objective.cc
  study/differences.cc study/optimize.cc
  study/expression_term.cc
  ${kernel_objects})
add_dependencies(pullback_core pullback_generated_kernels)
target_link_libraries(pullback_core PUBLIC pullback_options absl::statusor absl::strings Threads::Threads
                      PRIVATE Eigen3::Eigen)
set_source_files_properties(exec/field_layout.cc rollout/selection.cc PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(pullback_core PUBLIC pullback_autodiff)
# Compares pick the next instruction faster than an indirect jump does.
set_source_files_properties(expression/program.cc PROPERTIES COMPILE_OPTIONS "-O2;-fno-math-errno;-fno-jump-tables")
