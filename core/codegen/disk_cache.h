#ifndef PULLBACK_CORE_CODEGEN_DISK_CACHE_H_
#define PULLBACK_CORE_CODEGEN_DISK_CACHE_H_

// Object files by digest, in a folder that only this user can write. Any trouble with it only costs time.

#include <optional>
#include <string>

namespace pullback::codegen {

std::optional<std::string> ReadCached(const std::string& folder, const std::string& digest);
void WriteCached(const std::string& folder, const std::string& digest, const std::string& object);

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_DISK_CACHE_H_
