#include "server/telemetry/log.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <boost/locale/encoding_utf.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

// A pipe that polls as writable takes a line of up to 4 KiB whole.
constexpr size_t kMostTextBytes = 1200;

std::string Quoted(std::string_view text) {
  // The conversion drops what is not valid.
  const bool utf8 = boost::locale::conv::utf_to_utf<char>(std::string(text)).size() == text.size();
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool continues_letter = utf8 && (byte & 0xC0U) == 0x80U;
    if (quoted.size() > kMostTextBytes && !continues_letter) return quoted + "...\"";
    if (letter == '"' || letter == '\\') quoted += '\\';
    if (byte < 0x20 || (byte > 0x7E && !utf8)) {
      absl::StrAppendFormat(&quoted, "\\u%04x", byte);
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

}  // namespace

void Log::Write(LogLevel level, std::string_view event, const std::vector<Field>& fields) {
  if (!Takes(level)) return;
  constexpr std::array kNames = {"info", "warning", "error"};
  std::string line =
      absl::StrCat(R"({"time":")", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()),
                   R"(","level":")", kNames.at(static_cast<size_t>(level)), R"(","event":)", Quoted(event));
  for (const auto& [name, value] : fields) {
    const auto* const text = std::get_if<std::string>(&value);
    if (text != nullptr && text->empty()) continue;
    absl::StrAppend(&line, ",\"", name,
                    "\":", text != nullptr ? Quoted(*text) : NumberText(std::get<double>(value)));
  }
  const std::lock_guard lock(mutex_);
  if (dropped_ > 0) absl::StrAppend(&line, R"(,"dropped_lines":)", dropped_);
  line += "}\n";
  pollfd reader{STDERR_FILENO, POLLOUT, 0};
  const bool written = poll(&reader, 1, 0) == 1 && reader.revents == POLLOUT &&
                       write(STDERR_FILENO, line.data(), line.size()) == std::ssize(line);
  dropped_ = written ? 0 : dropped_ + 1;
}

}  // namespace pullback
