#include "core/base/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace pullback {
namespace {

// The folders whose limits on `controller` hold: this process's cgroup and those above it, in version 2
// and 1. A container may see only the top one.
std::vector<std::filesystem::path> CgroupsOf(const std::string& root, const std::string& controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, controller) == 0) continue;
    folders.emplace_back(absl::StrCat(root, "/sys/fs/cgroup/", fields[1].empty() ? "" : controller));
    for (const auto& part : std::filesystem::path(fields[2]).relative_path())
      folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

int AvailableCores(const std::string& root) {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  for (const std::filesystem::path& folder : CgroupsOf(root, "cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cores = std::clamp<int64_t>(quota / period, 1, cores);
  }
  return static_cast<int>(cores);
}

int64_t AvailableMemory(const std::string& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  for (const std::filesystem::path& folder : CgroupsOf(root, "memory")) {
    for (const char* const file : {"memory.max", "memory.limit_in_bytes"}) {
      if (int64_t limit = 0; std::ifstream(folder / file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    // These also count libraries, stacks and what malloc has mapped ahead.
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      bytes = static_cast<int64_t>(std::min<rlim_t>(bytes, limit.rlim_cur / 4 * 3));
  }
  return bytes;
}

}  // namespace pullback
