find_package(Boost CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_path(RAPIDJSON_FOLDER rapidjson/reader.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

# These need no server.
file(GLOB sources CONFIGURE_DEPENDS formats/*.cc terminal/*.cc)
add_library(pullback_cli STATIC ${sources})
target_include_directories(pullback_cli SYSTEM PRIVATE ${RAPIDJSON_FOLDER})
target_link_libraries(pullback_cli PUBLIC pullback_client pullback_reader Threads::Threads
                                   PRIVATE absl::cleanup absl::str_format absl::strings)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS commands/*.cc sweep/*.cc)
add_executable(pullback main.cc ${sources})
target_include_directories(pullback SYSTEM PRIVATE ${Boost_INCLUDE_DIRS} ${RAPIDJSON_FOLDER})
target_link_libraries(pullback PRIVATE pullback_cli pullback_server absl::str_format CLI11::CLI11 yaml-cpp ${CSV_LIBRARY})
# CLI11 takes twice as long to compile when it is optimised, and it runs once.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
# A design must not depend on the compiler.
set_source_files_properties(sweep/sampling.cc PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
set_source_files_properties(formats/json.cc sweep/result_line.cc PROPERTIES COMPILE_OPTIONS -O2)
pullback_precompile(pullback_cli <filesystem> <pullback/v1/service.pb.h>)
pullback_precompile(pullback <filesystem> <fstream> <thread> <pullback/v1/service.pb.h>)
