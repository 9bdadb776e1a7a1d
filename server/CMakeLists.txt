find_package(prometheus-cpp CONFIG REQUIRED)

add_library(pullback_server STATIC
  devices.cc handlers_compute.cc handlers_describe.cc handlers_step.cc metrics.cc server.cc service.cc sessions.cc
  wire_read.cc wire_write.cc)
target_link_libraries(pullback_server PUBLIC pullback_core pullback_proto
                      PRIVATE absl::synchronization pullback_cuda gRPC::grpc++_reflection prometheus-cpp::pull)
