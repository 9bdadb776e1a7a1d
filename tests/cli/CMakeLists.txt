add_executable(pullback_cli_tests client_test.cc readers_test.cc)
target_link_libraries(pullback_cli_tests PRIVATE pullback_cli pullback_server GTest::gtest_main)
# Tests compile much faster unoptimised, and spend their time in the libraries.
target_compile_options(pullback_cli_tests PRIVATE -O0)

add_executable(pullback_client_probe ../clients/probe.cc)
target_link_libraries(pullback_client_probe PRIVATE pullback_client)
target_compile_options(pullback_client_probe PRIVATE -O0)

add_executable(pullback_client_scenes ../clients/scenes.cc)
target_link_libraries(pullback_client_scenes PRIVATE pullback_cli)
target_compile_options(pullback_client_scenes PRIVATE -O0)
