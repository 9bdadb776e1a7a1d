set(names error report scene schema service study tensor)
set(generated ${PROJECT_BINARY_DIR}/generated)
list(TRANSFORM names REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/pullback/v1/\\0.proto" OUTPUT_VARIABLE protos)
list(TRANSFORM names REPLACE ".+" "${generated}/pullback/v1/\\0.pb.cc" OUTPUT_VARIABLE sources)
list(APPEND sources ${generated}/pullback/v1/service.grpc.pb.cc)
list(TRANSFORM sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE headers)

file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${generated} --grpc_out=${generated}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  DEPENDS ${protos}
  COMMENT "Generating the protocol's C++ code")

add_library(pullback_proto STATIC array.cc attachment.cc ${sources})
target_link_libraries(pullback_proto PUBLIC pullback_options absl::statusor absl::strings gRPC::grpc++
                                            protobuf::libprotobuf)
set_source_files_properties(attachment.cc PROPERTIES COMPILE_OPTIONS -O3)
