find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

set(record ${PROJECT_BINARY_DIR}/generated/server/snapshot.pb)
add_custom_command(
  OUTPUT ${record}.cc ${record}.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out=${PROJECT_BINARY_DIR}/generated
          ${CMAKE_CURRENT_SOURCE_DIR}/snapshot.proto
  DEPENDS snapshot.proto
  COMMENT "Generating the C++ code of a snapshot's record")

add_library(pullback_server STATIC
  admission.cc budget.cc caller.cc devices.cc digest.cc files.cc fingerprint.cc gate.cc
  handlers.cc handlers_compute.cc
  handlers_describe.cc handlers_sessions.cc handlers_step.cc handlers_study.cc handlers_sweep.cc
  held_bytes.cc household.cc log.cc
  metrics.cc parsed_size.cc placement.cc reflection_guard.cc request_stream.cc scheduler.cc server.cc service.cc session.cc
  sessions.cc snapshot.cc snapshot_record.cc state_dir.cc tokens.cc users.cc wire_read.cc wire_values.cc wire_write.cc
  ${record}.cc)
target_link_libraries(pullback_server PUBLIC pullback_core pullback_proto
                      PRIVATE absl::str_format absl::synchronization absl::time OpenSSL::Crypto pullback_cuda
                              gRPC::grpc++_reflection prometheus-cpp::pull)
pullback_precompile(pullback_server <future> <grpcpp/server_context.h> <pullback/v1/service.pb.h>)
