#ifndef PULLBACK_TESTS_SANITIZED_FUZZ_TARGETS_H_
#define PULLBACK_TESTS_SANITIZED_FUZZ_TARGETS_H_

#include <map>
#include <string>
#include <string_view>

namespace pullback::fuzz {

// By name. Each must survive any bytes; seeds.py writes good ones.
const std::map<std::string, void (*)(std::string_view)>& Targets();

}  // namespace pullback::fuzz

#endif  // PULLBACK_TESTS_SANITIZED_FUZZ_TARGETS_H_
