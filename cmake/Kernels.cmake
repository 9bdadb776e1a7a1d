# pullback_add_kernels(LIBRARY FUNCTION HEADER TARGET_CLASS EXTENSION [SIMULATOR...])
#
# Makes an object library that compiles the shared kernels and every simulator's, or only those that are named, for one
# target, a unit for each, and that defines `std::vector<KernelTable> pullback::FUNCTION()`. That function has a unit of its own,
# without the target's flags, and so does no container reach a unit built for one instruction set. The units
# that do need the flags are left in `kernel_units`.
function(pullback_add_kernels library function header target_class extension)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${library})
  set(units)
  foreach(name exec ${PULLBACK_SIMULATORS})
    if(ARGN AND NOT name IN_LIST ARGN)
      continue()
    endif()
    if(name STREQUAL exec)
      set(kernels core/exec/transfer_kernels.h)
    elseif(EXISTS ${PROJECT_SOURCE_DIR}/core/simulators/${name}/kernels.h)
      set(kernels core/simulators/${name}/kernels.h)
    else()
      continue()
    endif()
    file(CONFIGURE OUTPUT ${folder}/${name}.${extension} @ONLY CONTENT [[
#include "@header@"
#include "@kernels@"

namespace pullback::@name@ {
KernelTable @function@() { return CompileAll<@target_class@>(Kernels{}); }
}
]])
    list(APPEND units ${folder}/${name}.${extension})
    string(APPEND declarations "namespace ${name} { KernelTable ${function}(); }\n")
    string(APPEND calls "${name}::${function}(), ")
  endforeach()
  file(CONFIGURE OUTPUT ${folder}/tables.cc @ONLY CONTENT [[
#include <vector>

#include "core/exec/kernel.h"

namespace pullback {
@declarations@
std::vector<KernelTable> @function@() { return {@calls@}; }
}
]])
  add_library(${library} OBJECT ${units} ${folder}/tables.cc)
  target_link_libraries(${library} PRIVATE pullback_options)
  add_dependencies(${library} pullback_generated_kernels)
  set(kernel_units ${units} PARENT_SCOPE)
endfunction()
