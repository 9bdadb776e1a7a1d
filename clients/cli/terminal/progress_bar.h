#ifndef PULLBACK_CLIENTS_CLI_TERMINAL_PROGRESS_BAR_H_
#define PULLBACK_CLIENTS_CLI_TERMINAL_PROGRESS_BAR_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace pullback::cli {

// One line of fewer than `columns` characters, such as "[####------] 4/10  loss 0.5  0:12 left". On a narrow
// terminal the bar gives way to the text.
std::string FormatProgressBar(int64_t done, int64_t total, const std::string& note,
                              std::optional<double> seconds_left, int columns);

// Prints a line on standard error, in place of any bar that is there. Safe on any thread.
void PrintNotice(const std::string& text);

// Shows progress on standard error: one line that is redrawn on a terminal, and plain lines elsewhere.
class ProgressBar {
 public:
  // `unit` is what is counted, such as "iteration".
  ProgressBar(std::string unit, int64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  // Shows the last update and ends the line.
  ~ProgressBar();

  void Update(int64_t done, std::string note);

 private:
  using Clock = std::chrono::steady_clock;

  bool IsDue() const;
  void Show(std::optional<double> seconds_left);

  std::string unit_;
  int64_t total_;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> last_shown_;
  int64_t done_ = 0;
  std::string note_;
  bool up_to_date_ = true;
};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_TERMINAL_PROGRESS_BAR_H_
