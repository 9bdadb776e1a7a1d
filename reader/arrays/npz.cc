#include "reader/arrays/npz.h"

#include <zip.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/errors.h"
#include "reader/arrays/npy.h"

namespace pullback::reader {

absl::StatusOr<std::string> ExtractArray(std::string_view archive, const std::optional<std::string>& name,
                                         const Budget& budget) {
  absl::Status damaged = absl::InvalidArgumentError("it is a damaged .npz archive");
  // An entry's record in memory is a few times its size in the file.
  RETURN_IF_ERROR(budget(0, 8 * static_cast<double>(archive.size())));
  zip_source_t* const source = zip_source_buffer_create(archive.data(), archive.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                           zip_discard);
  if (!zip) {
    zip_source_free(source);
    return damaged;
  }
  std::vector<std::string> names;
  for (zip_uint64_t i = 0; const char* const entry = zip_get_name(zip.get(), i, 0); ++i)
    names.emplace_back(absl::StripSuffix(entry, ".npy"));
  const size_t index = name                ? std::ranges::find(names, *name) - names.begin()
                       : names.size() == 1 ? 0
                                           : SIZE_MAX;
  if (index >= names.size()) {
    return absl::InvalidArgumentError("`array` must name one of its arrays: " +
                                      absl::Utf8SafeCEscape(absl::StrJoin(names, ", ")));
  }

  zip_stat_t entry;
  if (zip_stat_index(zip.get(), index, 0, &entry) != 0) return damaged;
  if (entry.size > kMaxArrayBytes)
    return absl::InvalidArgumentError(
        absl::StrCat("its array is larger than ", kMaxArrayBytes >> 20, " MiB"));
  RETURN_IF_ERROR(budget(0, static_cast<double>(entry.size)));
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip.get(), index, 0),
                                                                zip_fclose);
  std::string bytes(entry.size, '\0');
  // The checksum is tested by the read that finds the end.
  if (char more = 0; !file ||
                     std::cmp_not_equal(zip_fread(file.get(), bytes.data(), bytes.size()), bytes.size()) ||
                     zip_fread(file.get(), &more, 1) != 0)
    return damaged;
  return bytes;
}

}  // namespace pullback::reader
