add_library(pullback_client STATIC calls.cc client.cc connection.cc drive.cc requests.cc session.cc sweep.cc)
target_link_libraries(pullback_client PUBLIC pullback_proto absl::status absl::statusor
                                      PRIVATE absl::cord absl::strings)
pullback_precompile(pullback_client <pullback/v1/service.grpc.pb.h>)
