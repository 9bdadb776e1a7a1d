# LLVM, as llvm_headers and llvm_libraries. It is linked statically, so that a server needs none.
find_program(PULLBACK_LLVM_CONFIG llvm-config-19 REQUIRED)
function(pullback_ask_llvm result)
  execute_process(COMMAND ${PULLBACK_LLVM_CONFIG} --link-static ${ARGN} OUTPUT_VARIABLE words COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(words UNIX_COMMAND "${words}")
  set(${result} ${words} PARENT_SCOPE)
endfunction()
pullback_ask_llvm(llvm_headers --includedir)
pullback_ask_llvm(llvm_libraries --libfiles bitreader bitwriter linker native nvptx orcjit passes)
list(APPEND llvm_libraries z zstd -Wl,--gc-sections)

# Cached machine code is for one version of the code that writes it and the code that it calls.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH repository)
file(GLOB back_end CONFIGURE_DEPENDS ${repository}/core/codegen/* ${repository}/core/runtime/*
     ${repository}/core/schedule/launches.* ${repository}/core/ir/ir.* ${repository}/core/ir/accesses.*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${back_end})
set(digests)
foreach(source ${back_end})
  file(SHA256 ${source} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/back_end_digest.h CONTENT "#define PULLBACK_BACK_END_DIGEST \"${digest}\"\n")
