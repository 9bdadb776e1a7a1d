#ifndef PULLBACK_CLIENTS_CLI_TERMINAL_STOP_SIGNAL_H_
#define PULLBACK_CLIENTS_CLI_TERMINAL_STOP_SIGNAL_H_

#include <atomic>
#include <stop_token>
#include <thread>

namespace pullback::cli {

// Turns the first SIGINT, SIGTERM or SIGHUP into a request to stop. A second one ends the process, in case
// stopping hangs. Make it before any other thread starts, since threads inherit the mask that it sets.
class StopSignal {
 public:
  StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  std::stop_token token() const { return stop_.get_token(); }
  // The signal that came, or 0.
  int number() const { return number_; }
  void Wait() const { number_.wait(0); }

 private:
  void Watch();

  std::stop_source stop_;
  std::atomic<int> number_ = 0;
  std::atomic<bool> closing_ = false;
  std::thread watcher_;
};

// The exit status that shells give a command that a signal has ended.
constexpr int ExitStatusOfSignal(int number) { return 128 + number; }

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_TERMINAL_STOP_SIGNAL_H_
