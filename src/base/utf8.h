// Between UTF-8 and code points. Whatever is invalid becomes U+FFFD, the replacement character.
#pragma once

#include <string>
#include <string_view>

namespace azl {

std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view characters);

// Unicode's one-to-one case mappings, whatever the process's locale. On a system that has no UTF-8
// locale they change only ASCII letters.
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

}  // namespace azl
