// The options that change a model before it is imported.
#pragma once

#include "session/session.h"

namespace azl {

// The model with its named and denoted sizes fixed and its initializers replaced.
onnx::Model with_overrides(onnx::Model model, const SessionOptions& options);

// The options, with an identity that tells the changed model from the one in the file.
SessionOptions with_overrides_identified(SessionOptions options);

}  // namespace azl
