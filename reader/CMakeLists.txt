find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_path(RAPIDJSON_FOLDER rapidjson/reader.h REQUIRED)
find_path(CGAL_FOLDER CGAL/IO/STL.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(pullback_reader STATIC ${sources})
target_include_directories(pullback_reader SYSTEM PRIVATE ${CGAL_FOLDER} ${RAPIDJSON_FOLDER})
target_link_libraries(pullback_reader PUBLIC pullback_errors pullback_geometry pullback_proto
                                      PRIVATE absl::cleanup JPEG::JPEG PNG::PNG yaml-cpp ${EXIF_LIBRARY} ${ZIP_LIBRARY})
# A picture's numbers must not depend on the compiler.
set_source_files_properties(arrays/picture.cc PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off")
pullback_precompile(pullback_reader <pullback/v1/service.pb.h>)
