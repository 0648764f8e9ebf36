// Whether Azolla knows every operator of a model.
#pragma once

#include <string>
#include <vector>

#include "formats/onnx_model.h"

namespace azl::import {

class Library;

// Each once, such as "com.example.Warp" or "Relu (opset 99)", from subgraphs and functions too.
std::vector<std::string> unsupported_operators(const onnx::Model& model);
std::vector<std::string> unsupported_operators(const Library& library);

}  // namespace azl::import
