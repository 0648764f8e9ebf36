// Single elements as source text: their types, conversions and the scalar table. Arithmetic is
// done in the compute types. An operand may be evaluated many times, so it should be a variable.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "ops/elementwise.h"

namespace azl::gpu {

using Text = std::string;
using Texts = std::vector<Text>;
using Substitutions = std::initializer_list<std::pair<std::string_view, Text>>;

// Replaces each $name in `pattern`.
Text filled(std::string_view pattern, Substitutions values);

// Whether kernels can hold elements of this type, on a device with float64.
bool has_storage_type(DType dtype);

Text storage_type(DType dtype);
Text arithmetic_type(DType dtype);

// From the stored form to the compute type, back, and both in turn.
Text widened(DType dtype, const Text& stored);
Text narrowed(DType dtype, const Text& value);
Text rounded(DType dtype, const Text& value);

// In the compute type of a float `dtype`.
Text real_literal(DType dtype, double value);

// The ends of a type's range, which for floats are the infinities.
Text lowest_value(DType dtype);
Text highest_value(DType dtype);

// Each gives a result of the compute type that is not yet rounded or wrapped to `dtype`.
Text applied(const Elementwise& op, std::span<const DType> types, const Texts& operands);
Text applied(ScalarFunction function, DType dtype, const Text& a, const Text& b);
Text multiply_add(DType dtype, const Text& a, const Text& b, const Text& addend);

// Keys's cubic convolution filter at the distance `d`.
Text cubic_weight(DType dtype, double coefficient);

// Its result is rounded.
Text converted(DType from, const Cast& cast, const Text& operand);

}  // namespace azl::gpu
