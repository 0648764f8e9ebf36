// The options of a session that providers read.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace azl {

using KeyValues = std::vector<std::pair<std::string, std::string>>;

// The last value given for `key`.
inline std::optional<std::string_view> value_for(const KeyValues& entries, std::string_view key) {
  const auto found = std::find_if(entries.rbegin(), entries.rend(),
                                  [&](const auto& entry) { return entry.first == key; });
  if (found == entries.rend()) return std::nullopt;
  return found->second;
}

struct Settings {
  // Whether the CPU may run what the chosen providers do not claim.
  bool cpu_fallback = true;

  // Where a provider keeps compiled code between processes; empty means nowhere.
  std::string code_cache_folder;
};

}  // namespace azl
