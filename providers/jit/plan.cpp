#include "jit/plan.h"

#include <algorithm>
#include <numeric>

#include "ir/basic_ops.h"
#include "ops/view.h"
#include "passes/make_views.h"

namespace azl::jit {
namespace {

// The element of a literal that is compiled into the code.
std::optional<Tensor> inlined_literal(Value value) {
  const auto* literal = value.from<Constant>();
  const bool is_number = is_numeric(value.dtype()) || value.dtype() == DType::kBool;
  if (literal == nullptr || literal->tensor.count() != 1 || !is_number) return std::nullopt;
  return literal->tensor;
}

std::vector<Shape*> strides_in(Nest& nest) {
  std::vector<Shape*> all;
  for (Nest::Input& input : nest.inputs) all.push_back(&input.place.strides);
  for (Nest::Output& output : nest.outputs) all.push_back(&output.place.strides);
  return all;
}

}  // namespace

Place place_of(Value value, int slot) {
  const auto* view = value.from<View>();
  return {value.dtype(), slot, 0,
          view != nullptr ? view->strides : row_major_strides(value.shape())};
}

Nest::Input nest_input(Value value, Place place, const Shape& shape) {
  const size_t added = shape.size() - value.rank();
  // Sizes that are equal may differ in form. Those of the nest let the axes be merged.
  Shape sizes = value.shape();
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (value.graph().same(sizes[axis], shape[added + axis])) sizes[axis] = shape[added + axis];
  }
  if (place.strides == row_major_strides(value.shape())) place.strides = row_major_strides(sizes);

  Shape strides(shape.size(), 0);
  for (int axis = 0; axis < value.rank(); ++axis) {
    const Dim varies = sizes[axis] == shape[added + axis] ? 1 : is_less(1, sizes[axis]);
    strides[added + axis] = place.strides[axis] * varies;
  }
  place.strides = std::move(strides);
  return {std::move(place), inlined_literal(value)};
}

std::optional<Region> region_of(const Node& node) {
  if (const auto* region = node.as<Region>()) return *region;
  if (node.as<Copy>() != nullptr && !is_sub_byte(node.output().dtype())) {
    return Region{.shape = node.output().shape(), .outputs = {0}};
  }
  if (!fits_in_region(node)) return std::nullopt;
  std::vector<int> operands(node.inputs().size());
  std::iota(operands.begin(), operands.end(), 0);
  return Region{node.output().shape(),
                {instruction_for(node, operands)},
                {static_cast<int>(operands.size())}};
}

Nest nest_of(const Region& region, const Node& node, FunctionRef<Place(Value)> place) {
  Nest nest{.shape = region.shape, .instructions = region.instructions};
  for (const Value input : node.inputs()) {
    const Place where = inlined_literal(input) ? place_of(input, -1) : place(input);
    nest.inputs.push_back(nest_input(input, where, nest.shape));
  }
  return nest;
}

Nest with_merged_axes(const Nest& nest) {
  Nest merged = nest;
  Shape& shape = merged.shape;
  const std::vector<Shape*> all = strides_in(merged);
  const auto erase_axis = [&](int axis) {
    shape.erase(shape.begin() + axis);
    for (Shape* strides : all) strides->erase(strides->begin() + axis);
  };
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    const auto continues = [&](const Shape* strides) {
      return (*strides)[axis] == (*strides)[axis + 1] * shape[axis + 1];
    };
    if (shape[axis].is(1)) {
      erase_axis(axis);
    } else if (axis + 1 < std::ssize(shape) && std::all_of(all.begin(), all.end(), continues)) {
      shape[axis + 1] = shape[axis] * shape[axis + 1];
      erase_axis(axis);
    }
  }
  // A stride of 1 keeps an added axis from being taken for a reduced one.
  while (shape.size() < 2) {
    shape.insert(shape.begin(), 1);
    for (Shape* strides : all) strides->insert(strides->begin(), 1);
  }
  return merged;
}

Dim prefers_tiles(const Nest& nest) {
  constexpr int64_t kLeastRowLength = 40;
  constexpr int64_t kLeastTiledRows = 32;
  const Shape shape = with_merged_axes(nest).shape;
  // Rows of static size share vectors, so what counts is a run of them.
  const size_t row_axes = shape.back().is_static() ? 2 : 1;
  const Dim length = product(DimSpan(shape).last(row_axes));
  const Dim rows = product(DimSpan(shape).first(shape.size() - row_axes));
  if (nest.instructions.empty() || length.lowest() >= kLeastRowLength ||
      rows.highest() < kLeastTiledRows) {
    return 0;
  }
  return is_less(0, length) * is_less(length, kLeastRowLength) * is_less(kLeastTiledRows - 1, rows);
}

}  // namespace azl::jit
