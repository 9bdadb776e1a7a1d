#include "core/codegen/disk_cache.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/CachePruning.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

namespace pullback::codegen {
namespace {

namespace fs = llvm::sys::fs;

constexpr uint64_t kMaxBytes = uint64_t{256} << 20;
constexpr size_t kChecksumBytes = 64;

// The server runs what is in it.
bool IsTrusted(const std::string& folder) {
  fs::file_status status;
  return !folder.empty() && !fs::status(folder, status) &&
         (status.getUser() == geteuid() || status.getUser() == 0) &&
         (status.permissions() & (fs::group_write | fs::others_write)) == 0;
}

// LLVM prunes only files whose names start like this.
std::string PathOf(const std::string& folder, const std::string& digest) {
  return folder + "/llvmcache-" + digest;
}

std::string ChecksumOf(const std::string& digest, llvm::StringRef object) {
  llvm::BLAKE3 hash;
  hash.update(digest);
  hash.update(object);
  return llvm::toHex(hash.final());
}

}  // namespace

std::optional<std::string> ReadCached(const std::string& folder, const std::string& digest) {
  if (!IsTrusted(folder)) return std::nullopt;
  const auto file = llvm::MemoryBuffer::getFile(PathOf(folder, digest), false, false, true);
  if (!file) return std::nullopt;
  const llvm::StringRef object = (*file)->getBuffer().substr(kChecksumBytes);
  return (*file)->getBuffer().starts_with(ChecksumOf(digest, object)) ? std::optional(object.str())
                                                                      : std::nullopt;
}

void WriteCached(const std::string& folder, const std::string& digest, const std::string& object) {
  if (folder.empty() || fs::create_directories(folder, true, fs::owner_all) || !IsTrusted(folder)) return;
  // Not `llvm::writeToOutput`, which takes over the process's signals.
  const std::string path = PathOf(folder, digest);
  llvm::SmallString<256> partial;
  if (fs::createUniqueFile(path + "-%%%%%%%%", partial)) return;
  std::ofstream(partial.c_str(), std::ios::binary) << ChecksumOf(digest, object) << object;
  if (fs::rename(partial, path)) std::remove(partial.c_str());
  llvm::pruneCache(folder, {.Interval = std::chrono::seconds(10),
                            .Expiration = std::chrono::days(90),
                            .MaxSizePercentageOfAvailableSpace = 0,
                            .MaxSizeBytes = kMaxBytes});
}

}  // namespace pullback::codegen
