add_executable(pullback_bench timings.cc)
target_link_libraries(pullback_bench PRIVATE pullback_cli pullback_server absl::str_format)
