#include "clients/cli/terminal/warnings.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "clients/cli/formats/files.h"

namespace pullback::cli {

void PrintWarnings(const v1::Report& report) {
  for (const v1::Warning& warning : report.warnings()) {
    const std::string others =
        warning.count() > 1 ? absl::StrCat(" (and ", warning.count() - 1, " more)") : "";
    PrintToStderr(
        absl::StrCat("pullback: warning: ", warning.reason(), ": ", warning.message(), others, "\n"));
  }
}

}  // namespace pullback::cli
