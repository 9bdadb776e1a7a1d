cmake_minimum_required(VERSION 3.25)
project(throw LANGUAGES C CXX)

find_package(Pullback 0.1 REQUIRED COMPONENTS client)

add_executable(throw throw.cc)
target_link_libraries(throw PRIVATE Pullback::client)
