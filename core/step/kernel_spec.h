#ifndef PULLBACK_CORE_STEP_KERNEL_SPEC_H_
#define PULLBACK_CORE_STEP_KERNEL_SPEC_H_

#include <string>
#include <vector>

#include "core/exec/kernel.h"

namespace pullback {

// What the generator tells the host about a traced kernel.
struct KernelSpec {
  struct Port {
    std::string name;
    Access access;
    int components;
  };

  std::string name;
  Domain domain;
  std::vector<Port> ports;
  std::vector<std::string> constants;
  std::vector<std::string> requirements;  // The message of each.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STEP_KERNEL_SPEC_H_
