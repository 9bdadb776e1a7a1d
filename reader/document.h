#ifndef PULLBACK_READER_DOCUMENT_H_
#define PULLBACK_READER_DOCUMENT_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/budget.h"

namespace pullback::reader {

inline constexpr size_t kMaxDocumentBytes = size_t{256} << 20;

// A value in a JSON or YAML file. Scalars stay text, because what they mean depends on where they stand.
struct DocumentNode {
  enum class Kind { kNull, kPlain, kQuoted, kList, kMap };

  Kind kind = Kind::kNull;
  int line = 1;
  std::string text;  // Of a scalar; valid UTF-8.
  std::vector<std::shared_ptr<const DocumentNode>>
      children;  // A list's items, or a map's keys and values in turn.
};

// Parses one JSON or YAML document in UTF-8, or in UTF-16 with a byte-order mark. JSON may have comments and
// trailing commas. The tree is shallow and of bounded size even with its aliases followed, so it is safe to
// walk by recursion.
absl::StatusOr<std::shared_ptr<const DocumentNode>> ParseDocument(std::string text,
                                                                  const std::string& file_name,
                                                                  const Budget& budget = NoLimit);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_DOCUMENT_H_
