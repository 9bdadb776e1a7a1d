#ifndef PULLBACK_READER_SPELLING_H_
#define PULLBACK_READER_SPELLING_H_

// Finds what a name in another letter case stands for.

#include <set>
#include <string>

namespace pullback::reader {

// In a numbered family such as `policy_w#`, # stands for any number.
using Names = std::set<std::string>;

template <class Messages>
Names NamesOf(const Messages& messages) {
  Names names;
  for (const auto& message : messages) names.insert(message.name());
  return names;
}

// `name` alone if it is known, or else the known names that differ from it only in letter case.
Names Matches(const std::string& name, const Names& known);

// The fault of a name that has several matches.
std::string DescribeAmbiguity(const std::string& name, const Names& matches);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_SPELLING_H_
