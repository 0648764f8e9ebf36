// Reads the long lists that classical models keep in attributes.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "import/node_context.h"

namespace azl::import {

using AttributeNames = std::initializer_list<std::string_view>;

// One list has several attributes, one for each type that it may have. This gives the first of them
// that has elements, or else the first that is present, as an aligned tensor of one axis.
std::optional<Tensor> optional_list_attribute(const NodeContext& node, AttributeNames names);
Tensor list_attribute(const NodeContext& node, AttributeNames names);

// The same for numbers. Empty where all are absent.
std::vector<double> doubles_attribute(const NodeContext& node, AttributeNames names);

// A list of floats as a constant of the given type.
Value floats_constant(const NodeContext& node, std::string_view name, DType dtype);

// Throws unless the attribute `name` has the expected number of entries.
void check_length(std::string_view name, size_t length, size_t expected);

}  // namespace azl::import
