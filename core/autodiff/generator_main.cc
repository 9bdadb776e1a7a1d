// Usage: generate_NAME NAME KERNELS_HEADER SPECS_HEADER

#include <exception>
#include <fstream>
#include <iostream>
#include <string>

#include "core/autodiff/generator.h"

namespace {

void WriteFile(const char* path, const std::string& text) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  file << text;
  file.close();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  try {
    const auto headers = pullback::autodiff::Generate(argv[1], pullback::autodiff::TracedKernels());
    WriteFile(argv[2], headers.kernels);
    WriteFile(argv[3], headers.specs);
  } catch (const std::exception& error) {
    std::cerr << "cannot generate the kernels of " << argv[1] << ": " << error.what() << "\n";
    return 1;
  }
  return 0;
}
