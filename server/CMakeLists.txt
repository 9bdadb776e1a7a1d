find_package(Boost CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

set(record ${PROJECT_BINARY_DIR}/generated/server/sessions/snapshot.pb)
add_custom_command(
  OUTPUT ${record}.cc ${record}.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out=${PROJECT_BINARY_DIR}/generated
          ${CMAKE_CURRENT_SOURCE_DIR}/sessions/snapshot.proto
  DEPENDS sessions/snapshot.proto
  COMMENT "Generating the C++ code of a snapshot's record")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(pullback_server STATIC ${sources} ${record}.cc)
target_link_libraries(pullback_server PUBLIC pullback_core pullback_proto
                      PRIVATE absl::str_format absl::synchronization absl::time OpenSSL::Crypto pullback_cuda pullback_reader
                              gRPC::grpc++_reflection prometheus-cpp::pull)
target_include_directories(pullback_server SYSTEM PRIVATE ${Boost_INCLUDE_DIRS})
pullback_precompile(pullback_server <future> <grpcpp/server_context.h> <pullback/v1/service.pb.h>)
