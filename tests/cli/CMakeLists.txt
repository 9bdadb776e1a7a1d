add_executable(pullback_cli_tests readers_test.cc)
target_link_libraries(pullback_cli_tests PRIVATE pullback_cli GTest::gtest_main)
# Tests compile much faster unoptimised, and spend their time in the libraries.
target_compile_options(pullback_cli_tests PRIVATE -O0)
if(TARGET pullback_server)
  target_sources(pullback_cli_tests PRIVATE client_test.cc)
  target_link_libraries(pullback_cli_tests PRIVATE pullback_server)
endif()
