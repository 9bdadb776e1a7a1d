// Usage: generate_NAME NAME FUNCTIONS_HEADER

#include <fstream>
#include <iostream>

#include "core/autodiff/functions.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::ofstream file(argv[2]);
  file << pullback::autodiff::PrintFunctions(argv[1], pullback::autodiff::TracedFunctions());
  file.close();
  if (!file) std::cerr << "cannot write " << argv[2] << "\n";
  return file ? 0 : 1;
}
