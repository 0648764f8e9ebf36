#include "session/training/patterns.h"

#include <algorithm>

#include "base/error.h"

namespace azl::training {

// After a mismatch, the latest star takes one more byte; earlier ones need never be tried again.
bool matches(std::string_view pattern, std::string_view name) {
  size_t in_pattern = 0;
  size_t in_name = 0;
  size_t star = std::string_view::npos;
  size_t star_end = 0;
  while (in_name < name.size()) {
    const bool has_more = in_pattern < pattern.size();
    if (has_more && pattern[in_pattern] == '*') {
      star = in_pattern++;
      star_end = in_name;
    } else if (has_more && (pattern[in_pattern] == '?' || pattern[in_pattern] == name[in_name])) {
      ++in_pattern;
      ++in_name;
    } else if (star != std::string_view::npos) {
      in_pattern = star + 1;
      in_name = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', in_pattern) == std::string_view::npos;
}

void no_match(std::string_view noun, std::string_view pattern,
              std::span<const std::string_view> names) {
  constexpr size_t kMostShown = 8;
  const size_t shown = std::min(names.size(), kMostShown);
  std::string known = names.empty() ? "none" : '"' + joined(names.first(shown), "\", \"") + '"';
  if (shown < names.size()) known += formatted(" and {} more", names.size() - shown);
  fail(ErrorCode::kInvalidArgument, "no {} matches \"{}\"; the model has {}", noun, pattern, known);
}

}  // namespace azl::training
