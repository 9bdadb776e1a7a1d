find_package(Boost CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_path(RAPIDJSON_FOLDER rapidjson/reader.h REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

# The readers and writers, which need no server.
add_library(pullback_cli STATIC
  document.cc encoding.cc exif.cc field.cc files.cc jpeg_file.cc json.cc npy.cc number_lists.cc numbers.cc picture.cc
  png_file.cc program_file.cc progress_bar.cc save.cc saved_inputs.cc scene_file.cc scene_names.cc scene_schema.cc
  schema_text.cc spelling.cc stop_signal.cc study_reader.cc sweep_plan.cc table.cc tensor_file.cc
  tensor_reader.cc vtk.cc warnings.cc)
target_link_libraries(pullback_cli PUBLIC pullback_client Threads::Threads
                                   PRIVATE absl::cleanup absl::str_format absl::strings JPEG::JPEG PNG::PNG
                                           yaml-cpp)
# A fused multiply-add would give other numbers than the Python client does.
set_source_files_properties(picture.cc PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off")

file(GLOB sweep_sources CONFIGURE_DEPENDS sweep/*.cc)
add_executable(pullback backend.cc best_inputs_file.cc check_gradient.cc eval.cc fingerprint.cc job.cc main.cc
                        optimize.cc resumable_run.cc save_plan.cc serve.cc sessions.cc simulators.cc ${sweep_sources})
target_include_directories(pullback SYSTEM PRIVATE ${Boost_INCLUDE_DIRS} ${RAPIDJSON_FOLDER})
target_link_libraries(pullback PRIVATE pullback_cli pullback_server absl::str_format CLI11::CLI11)
# CLI11 takes twice as long to compile when it is optimised, and it runs once.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
# A design must not depend on the compiler.
set_source_files_properties(sweep/sampling.cc PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
set_source_files_properties(json.cc sweep/result_line.cc PROPERTIES COMPILE_OPTIONS -O2)
pullback_precompile(pullback_cli <filesystem> <pullback/v1/service.pb.h>)
pullback_precompile(pullback <filesystem> <fstream> <thread> <pullback/v1/service.pb.h>)
