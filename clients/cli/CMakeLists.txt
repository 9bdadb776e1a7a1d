find_package(CLI11 CONFIG REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

# The readers and writers, which need no server.
add_library(pullback_cli STATIC
  document.cc exif.cc field.cc files.cc jpeg_file.cc json.cc npy.cc number_lists.cc numbers.cc picture.cc
  png_file.cc progress_bar.cc save.cc saved_inputs.cc scene_file.cc scene_names.cc scene_schema.cc
  schema_text.cc spelling.cc stop_signal.cc study_reader.cc table.cc tensor_file.cc tensor_reader.cc vtk.cc warnings.cc)
target_link_libraries(pullback_cli PUBLIC pullback_client Threads::Threads
                                   PRIVATE absl::cleanup absl::str_format absl::strings JPEG::JPEG PNG::PNG
                                           yaml-cpp)
# A fused multiply-add would give other numbers than the Python client does.
set_source_files_properties(picture.cc PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off")

add_executable(pullback check_gradient.cc eval.cc job.cc main.cc optimize.cc save_plan.cc serve.cc sessions.cc
                        simulators.cc)
target_link_libraries(pullback PRIVATE pullback_cli pullback_server absl::str_format CLI11::CLI11)
# CLI11 takes twice as long to compile when it is optimised, and it runs once.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
