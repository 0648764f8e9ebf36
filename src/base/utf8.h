// Between UTF-8 and code points. Whatever is invalid becomes U+FFFD, the replacement character.
#pragma once

#include <string>
#include <string_view>

namespace azl {

std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view characters);

}  // namespace azl
