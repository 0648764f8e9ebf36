// Building messages. Patterns are fmt's; any argument with a `to_string` overload may be used.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace azl {

// "[1,3,224,224]"
std::string to_string(std::span<const int64_t> values);

// "1.5 GiB"
std::string byte_count_text(uint64_t bytes);

namespace detail {

std::string format_arguments(std::string_view pattern, fmt::format_args arguments);

template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (requires { to_string(value); }) {
    return to_string(value);
  } else {
    return (value);
  }
}

template <class... Args>
std::string format_printable(std::string_view pattern, const Args&... args) {
  return format_arguments(pattern, fmt::make_format_args(args...));
}

}  // namespace detail

// `pattern` must never hold a user's text: pass that as an argument.
template <class... Args>
std::string formatted(std::string_view pattern, const Args&... args) {
  return detail::format_printable(pattern, detail::printable(args)...);
}

template <class Range>
std::string joined(const Range& items, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += formatted("{}{}", before, item);
    before = separator;
  }
  return text;
}

}  // namespace azl
