#include <clocale>
#include <cwctype>

#include "base/utf8.h"

namespace azl {
namespace {

locale_t unicode_locale() {
  static const locale_t locale = [] {
    for (const char* name : {"C.UTF-8", "en_US.UTF-8"}) {
      if (const locale_t found = newlocale(LC_CTYPE_MASK, name, nullptr)) return found;
    }
    return newlocale(LC_CTYPE_MASK, "C", nullptr);
  }();
  return locale;
}

std::string change_case(std::string_view text, wint_t (*change)(wint_t, locale_t)) {
  std::u32string characters = decode_utf8(text);
  for (char32_t& character : characters) {
    // Unicode gives the sharp s no capital of one letter, but musl does.
    if (character != U'ß') character = change(character, unicode_locale());
  }
  return encode_utf8(characters);
}

}  // namespace

std::string lower_case(std::string_view text) {
  return change_case(text, towlower_l);
}

std::string upper_case(std::string_view text) {
  return change_case(text, towupper_l);
}

}  // namespace azl
