#include "core/base/machine.h"

#include <filesystem>
#include <fstream>
#include <map>

#include "tests/support/fixtures.h"

namespace pullback {
namespace {

TEST(Machine, TakesTheTightestLimitOfItsCgroupsInEitherVersion) {
  const std::map<std::string, std::string> systems[] = {
      {{"proc/self/cgroup", "5:memory:/jobs/one\n3:cpu,cpuacct:/jobs/one\n"},
       {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"},
       {"sys/fs/cgroup/memory/jobs/one/memory.limit_in_bytes", "1048576"},
       {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000"},
       {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}},
      {{"proc/self/cgroup", "0::/jobs/one\n"},
       {"sys/fs/cgroup/jobs/memory.max", "1048576"},
       {"sys/fs/cgroup/jobs/one/memory.max", "max"},
       {"sys/fs/cgroup/jobs/one/cpu.max", "150000 100000"}}};
  for (const auto& files : systems) {
    std::string root = testing::TempDir() + "machine-XXXXXX";
    ASSERT_NE(mkdtemp(root.data()), nullptr);
    for (const auto& [name, text] : files) {
      const std::filesystem::path path = std::filesystem::path(root) / name;
      std::filesystem::create_directories(path.parent_path());
      std::ofstream(path) << text;
    }
    EXPECT_EQ(AvailableMemory(root), 1048576);
    EXPECT_EQ(AvailableCores(root), 1);
    std::filesystem::remove_all(root);
  }
}

}  // namespace
}  // namespace pullback
