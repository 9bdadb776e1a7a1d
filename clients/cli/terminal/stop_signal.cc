#include "clients/cli/terminal/stop_signal.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>

namespace pullback::cli {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // `nohup` has it ignored, which blocking it would undo.
  struct sigaction hangup{};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  return signals;
}

}  // namespace

StopSignal::StopSignal() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  watcher_ = std::thread(&StopSignal::Watch, this);
}

StopSignal::~StopSignal() {
  closing_ = true;
  pthread_kill(watcher_.native_handle(), SIGINT);
  watcher_.join();
}

void StopSignal::Watch() {
  const sigset_t signals = StopSignals();
  for (int number = 0; sigwait(&signals, &number) == 0 && !closing_;) {
    // A terminal that closes may send several.
    if (number == SIGHUP && number_ != 0) continue;
    if (number_.exchange(number) != 0) std::_Exit(ExitStatusOfSignal(number));
    number_.notify_all();
    stop_.request_stop();
  }
}

}  // namespace pullback::cli
