// Recognises the files that people mistake for a model or an array.
#pragma once

#include <string_view>

namespace azl {

// What the bytes seem to be, worded to follow "it is", with advice where there is some: "a Git LFS
// pointer; fetch ...". Empty if they are not recognised. Protobuf has no signature, so ask only
// about a file that failed to parse.
std::string_view guess_file_kind(std::string_view bytes);

}  // namespace azl
