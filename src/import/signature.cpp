#include "import/signature.h"

#include <unordered_map>

#include "ir/constants.h"

namespace azl::import {
namespace {

using Detail = Parameter::Detail;

void append(std::string& key, int64_t number) {
  key.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

// Whether the graph takes the input's type from the actual input rather than from the parameter.
bool follows_actual(const Parameter& parameter) {
  return parameter.detail > Detail::kOnes ||
         (parameter.detail == Detail::kOnes && parameter.type.is_opaque());
}

// Sizes below this are static in the graph.
int64_t lowest_symbolic(Detail detail) {
  if (detail == Detail::kType) return 1;
  return detail == Detail::kOverride || detail == Detail::kOnes ? 2 : kMostSize;
}

void describe_actual(std::string& key, const Tensor& tensor, Detail detail) {
  append(key, static_cast<int64_t>(tensor.dtype()) * 256 + tensor.rank());
  for (const int64_t size : tensor.dims()) append(key, std::min(size, lowest_symbolic(detail)));
  if (detail != Detail::kValue) return;
  if (tensor.dtype() != DType::kString) {
    if (tensor.count() > 0) key.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
    return;
  }
  for (const StringRef& string : tensor.values<StringRef>()) {
    append(key, static_cast<int64_t>(string.size));
    key += string.view();
  }
}

Type actual_type(const Datum& datum, Detail detail) {
  if (!datum.is_tensor()) return Type::opaque();
  Type type{datum.tensor().dtype(), {}};
  const int64_t lowest = lowest_symbolic(detail);
  for (const int64_t size : datum.tensor().dims()) {
    type.shape.push_back(size < lowest ? Dim(size) : Dim::symbol("", lowest));
  }
  return type;
}

}  // namespace

Signature::Signature(std::vector<Parameter> parameters) : parameters_(std::move(parameters)) {
  std::unordered_map<Dim, size_t, DimHash> group_of;
  for (size_t input = 0; input < parameters_.size(); ++input) {
    if (follows_actual(parameters_[input])) continue;
    const Type& type = parameters_[input].type;
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (type.shape[axis].is_static()) continue;
      const size_t group = group_of.emplace(type.shape[axis], groups_.size()).first->second;
      groups_.resize(group_of.size());
      sizes_.push_back({{input, axis}, group});
      groups_[group].push_back({input, axis});
    }
  }
}

Signature::Position Signature::twin_of(const SymbolicSize& size,
                                       std::span<const Datum> inputs) const {
  const auto actual = [&](Position at) { return inputs[at.input].tensor().dims()[at.axis]; };
  for (const Position candidate : groups_[size.group]) {
    if (inputs.empty() || actual(candidate) == actual(size.position)) return candidate;
  }
  return size.position;
}

std::string Signature::key(std::span<const Datum> inputs) const {
  std::string key;
  for (size_t i = 0; i < sizes_.size(); ++i) {
    const auto [input, axis] = sizes_[i].position;
    const int64_t actual = inputs[input].tensor().dims()[axis];
    const Position twin = twin_of(sizes_[i], inputs);
    const Position first = groups_[sizes_[i].group][0];
    const bool is_static = actual < lowest_symbolic(parameters_[input].detail);
    if (!is_static && twin.input == first.input && twin.axis == first.axis) continue;
    append(key, static_cast<int64_t>(i));
    append(key, is_static ? actual : -1 - static_cast<int64_t>(twin.input * kMostAxes + twin.axis));
  }
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (!follows_actual(parameters_[i]) || !inputs[i].is_tensor()) continue;
    append(key, -1 - static_cast<int64_t>(i));
    describe_actual(key, inputs[i].tensor(), parameters_[i].detail);
  }
  return key;
}

Values Signature::add_inputs(Graph& graph, std::span<const Datum> inputs) const {
  Types types;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Parameter& parameter = parameters_[i];
    const Datum actual = inputs.empty() ? Datum() : inputs[i];
    types.push_back(follows_actual(parameter) ? actual_type(actual, parameter.detail)
                                              : parameter.type);
  }
  for (const SymbolicSize& size : sizes_) {
    const auto [input, axis] = size.position;
    const int64_t lowest = lowest_symbolic(parameters_[input].detail);
    const int64_t actual = inputs.empty() ? lowest : inputs[input].tensor().dims()[axis];
    const Position twin = graph.options().speculate ? twin_of(size, inputs) : size.position;
    Dim& dim = types[input].shape[axis];
    if (actual < lowest) {
      dim = actual;
    } else if (twin.input != input || twin.axis != axis) {
      dim = types[twin.input].shape[twin.axis];
    } else {
      // The last resort at load assumes nothing: some models work only on an empty input.
      const bool may_be_empty = inputs.empty() && !graph.options().speculate;
      dim = Dim::symbol(dim.is_symbol() ? to_string(dim) : "", may_be_empty ? 0 : lowest);
    }
  }

  Values values;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    Value value = graph.add_input(types[i]);
    const Detail detail = parameters_[i].detail;
    if (detail == Detail::kOverride && types[i].is_opaque()) value = {};
    if (detail == Detail::kValue && !types[i].is_opaque()) {
      value = constant(graph, inputs[i].tensor().clone());
    }
    values.push_back(value);
  }
  return values;
}

}  // namespace azl::import
