// libFuzzer's entry points. $PULLBACK_FUZZ_TARGET names the target.

#include <google/protobuf/stubs/logging.h>

#include <cstdint>
#include <cstdlib>

#include "tests/sanitized/fuzz_targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto kTarget = [] {
    google::protobuf::SetLogHandler(nullptr);
    const char* const name = std::getenv("PULLBACK_FUZZ_TARGET");
    return pullback::fuzz::Targets().at(name != nullptr ? name : "request");
  }();
  kTarget({reinterpret_cast<const char*>(data), size});
  return 0;
}
