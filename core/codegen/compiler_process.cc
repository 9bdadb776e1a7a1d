#include "core/codegen/compiler_process.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::codegen {

absl::StatusOr<std::string> RunCompiler(const std::vector<std::string>& command, const std::string& input,
                                        int seconds, const std::function<absl::Status()>& yield) {
  const int in = memfd_create("bitcode", MFD_CLOEXEC);
  const int out = memfd_create("object", MFD_CLOEXEC);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  const absl::Cleanup close_files = [&] {
    posix_spawn_file_actions_destroy(&files);
    close(in);
    close(out);
  };
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  pid_t process = 0;
  if (pwrite(in, input.data(), input.size(), 0) != std::ssize(input) ||
      posix_spawn_file_actions_adddup2(&files, in, STDIN_FILENO) != 0 ||
      posix_spawn_file_actions_adddup2(&files, out, STDOUT_FILENO) != 0 ||
      posix_spawn(&process, arguments[0], &files, nullptr, arguments.data(), environ) != 0) {
    return Error(absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
                 "the server could not start its compiler");
  }
  setpriority(PRIO_PROCESS, process, 10);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  absl::Status stopped;
  int outcome = 0;
  while (waitpid(process, &outcome, stopped.ok() ? WNOHANG : 0) == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (yield) stopped = yield();
    if (std::chrono::steady_clock::now() > deadline) {
      stopped.Update(
          Error(absl::StatusCode::kResourceExhausted, reason::kTooLarge,
                absl::StrCat("the program takes more than ", seconds,
                             " s to compile; split its longest loop in two, or use smaller matrices")));
    }
    if (!stopped.ok()) kill(process, SIGKILL);
  }
  RETURN_IF_ERROR(stopped);
  const auto object = llvm::MemoryBuffer::getOpenFile(out, "object", -1, false, true);
  if (outcome != 0 || !object || (*object)->getBufferSize() == 0)
    return absl::InternalError("the compiler has failed on this program");
  return (*object)->getBuffer().str();
}

}  // namespace pullback::codegen
