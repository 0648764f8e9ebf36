// Patterns of names: * stands for any text and ? for any one byte. All else stands for itself.
#pragma once

#include <span>
#include <string_view>

namespace azl::training {

bool matches(std::string_view pattern, std::string_view name);

// Throws, showing some of the names that there are. `noun` is such as "weight".
[[noreturn]] void no_match(std::string_view noun, std::string_view pattern,
                           std::span<const std::string_view> names);

}  // namespace azl::training
