add_executable(pullback_cli_tests client_test.cc readers_test.cc)
target_link_libraries(pullback_cli_tests PRIVATE pullback_cli pullback_server GTest::gtest_main)
# Tests compile much faster unoptimised, and spend their time in the libraries.
target_compile_options(pullback_cli_tests PRIVATE -O0)
