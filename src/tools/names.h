// Tells a user who got a name wrong which names the model has.
#pragma once

#include <span>
#include <string_view>

#include "formats/onnx_model.h"

namespace azl::tools {

// `noun` is "input" or "output".
[[noreturn]] void no_such_name(std::string_view noun, std::string_view name,
                               std::span<const onnx::ValueInfo> known);

}  // namespace azl::tools
