// The one file that compiles fmt's implementation, which keeps every other file light.
#define FMT_HEADER_ONLY
#include "base/text.h"

#include <fmt/format.h>

#include <array>

namespace azl {

std::string to_string(std::span<const int64_t> values) {
  return "[" + joined(values, ",") + "]";
}

std::string byte_count_text(uint64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return formatted("{} bytes", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return formatted("{:.1f} {}", amount, kUnits[unit]);
}

std::string detail::format_arguments(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace azl
