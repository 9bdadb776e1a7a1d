#include "clients/cli/stop_signal.h"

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
    if (number_.exchange(number) != 0) std::_Exit(ExitStatusOfSignal(number));
    number_.notify_all();
    stop_.request_stop();
  }
}

}  // namespace pullback::cli
