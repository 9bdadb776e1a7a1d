#include "clients/cli/terminal/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/formats/files.h"

namespace pullback::cli {
namespace {

constexpr char kClearToEndOfLine[] = "\x1b[K";
constexpr std::chrono::milliseconds kRedrawInterval{100};
// A log gets about this many lines, and more only to show that slow work is alive.
constexpr int64_t kPlainLines = 100;
constexpr std::chrono::seconds kPlainInterval{10};

bool StderrIsTerminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

int TerminalColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string FormatTimeLeft(std::optional<double> seconds_left) {
  if (!seconds_left) return "";
  const auto seconds = static_cast<int64_t>(std::ceil(std::min(*seconds_left, 1e12)));
  const std::string minutes =
      seconds < 3600 ? absl::StrCat(seconds / 60)
                     : absl::StrCat(seconds / 3600, ":", absl::Dec(seconds / 60 % 60, absl::kZeroPad2));
  return absl::StrCat("  ", minutes, ":", absl::Dec(seconds % 60, absl::kZeroPad2), " left");
}

}  // namespace

std::string FormatProgressBar(int64_t done, int64_t total, const std::string& note,
                              std::optional<double> seconds_left, int columns) {
  // The bar's length depends on the terminal alone, so it holds still while the text changes.
  constexpr int kTextColumns = 60;
  const int cells = std::min(columns - kTextColumns, 40);
  std::string line;
  if (cells >= 5) {
    const double fraction = done < total ? static_cast<double>(done) / static_cast<double>(total) : 1;
    const int filled = static_cast<int>(fraction * cells);
    line = absl::StrCat("[", std::string(filled, '#'), std::string(cells - filled, '-'), "] ");
  }
  absl::StrAppend(&line, done, "/", total, "  ", note, FormatTimeLeft(seconds_left));
  return line.substr(0, std::max(columns - 1, 0));
}

void PrintNotice(const std::string& text) {
  PrintToStderr(absl::StrCat(StderrIsTerminal() ? absl::StrCat("\r", kClearToEndOfLine) : "",
                             "pullback: ", text, "\n"));
}

ProgressBar::ProgressBar(std::string unit, int64_t total)
    : unit_(std::move(unit)), total_(total), on_terminal_(StderrIsTerminal()) {}

ProgressBar::~ProgressBar() {
  if (!last_shown_) return;
  if (on_terminal_ || !up_to_date_) Show(std::nullopt);
  if (on_terminal_) PrintToStderr("\n");
}

void ProgressBar::Update(int64_t done, std::string note) {
  done_ = done;
  note_ = std::move(note);
  up_to_date_ = false;
  if (!IsDue()) return;
  if (done <= 0 || done >= total_) return Show(std::nullopt);
  const std::chrono::duration<double> elapsed = Clock::now() - start_;
  Show(elapsed.count() * static_cast<double>(total_ - done) / static_cast<double>(done));
}

bool ProgressBar::IsDue() const {
  if (!last_shown_) return true;
  const Clock::duration waited = Clock::now() - *last_shown_;
  if (on_terminal_) return waited >= kRedrawInterval;
  return waited >= kPlainInterval || done_ % std::max<int64_t>(total_ / kPlainLines, 1) == 0;
}

void ProgressBar::Show(std::optional<double> seconds_left) {
  PrintToStderr(
      on_terminal_
          ? absl::StrCat("\r", FormatProgressBar(done_, total_, note_, seconds_left, TerminalColumns()),
                         kClearToEndOfLine)
          : absl::StrCat(unit_, " ", done_, "/", total_, "  ", note_, FormatTimeLeft(seconds_left), "\n"));
  last_shown_ = Clock::now();
  up_to_date_ = true;
}

}  // namespace pullback::cli
