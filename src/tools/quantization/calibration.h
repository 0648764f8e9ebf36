// Finds the ranges of a model's tensors by running it on samples.
#pragma once

#include "tools/quantization/quantizer.h"
#include "tools/samples.h"

namespace azl::tools {

// Each range holds 0, and for every sample all but the lowest and the highest 100 - `percentile`
// percent of the tensor's finite elements.
Ranges calibrate(const onnx::Model& model, const std::vector<std::string>& names,
                 const Samples& samples, double percentile, const SessionOptions& options,
                 GraphEditor::Progress progress);

}  // namespace azl::tools
