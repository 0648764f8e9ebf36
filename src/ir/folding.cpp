#include "ir/folding.h"

#include <algorithm>
#include <numeric>

#include "ir/basic_ops.h"
#include "ir/constants.h"
#include "ir/recipe.h"

namespace azl {
namespace {

// Recipes are compared and walked as trees, so a longer one is evaluated instead.
constexpr int64_t kMostRecipeSize = 200;

bool is_known(const Type& type) {
  return !type.is_opaque() && is_static(type.shape);
}

bool is_small(const Type& type) {
  return is_known(type) && type.count().value() <= kSmallConstant;
}

Values as_literals(Graph& graph, const std::vector<Tensor>& tensors) {
  Values values;
  for (const Tensor& tensor : tensors) values.push_back(constant(graph, tensor));
  return values;
}

Folded fold_constants(Graph& graph, const OpRef& op, ValueSpan inputs, const Types& types) {
  if (std::any_of(types.begin(), types.end(), [](const Type& type) { return type.is_opaque(); })) {
    return {};
  }
  auto recipe = make_recipe(op, inputs);
  const bool quick =
      std::all_of(types.begin(), types.end(), is_small) &&
      std::all_of(inputs.begin(), inputs.end(), [](Value x) { return !x || is_small(x.type()); });
  if (quick || !std::all_of(types.begin(), types.end(), is_known) ||
      recipe->size > kMostRecipeSize) {
    return {.values = as_literals(graph, cook(*recipe, *graph.options().evaluator))};
  }
  return {.recipe = std::move(recipe)};
}

// Rearranges symbolic elements by running the operator on their positions in a list.
Values fold_symbolic_move(Graph& graph, const OpRef& op, ValueSpan inputs, const Types& types) {
  const size_t moved = op->moved_operands(inputs.size());
  if (moved == 0 || types.size() != 1 || !is_small(types[0])) return {};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool symbolic = i < moved && inputs[i].from<DimTensor>() != nullptr;
    if (!symbolic && !inputs[i].is_constant()) return {};
  }
  Shape elements;
  Values operands(inputs.begin(), inputs.end());
  for (size_t i = 0; i < moved; ++i) {
    const std::optional<Shape> part = symbolic_value(inputs[i]);
    if (!part) return {};
    Ints positions(part->size());
    std::iota(positions.begin(), positions.end(), static_cast<int64_t>(elements.size()));
    operands[i] = constant(graph, Tensor::of(static_values(inputs[i].shape()), positions));
    elements.insert(elements.end(), part->begin(), part->end());
  }
  const Tensor picked = evaluate(graph.add(op, std::move(operands)).front());
  Shape result;
  for (const int64_t position : picked.values<int64_t>()) result.push_back(elements.at(position));
  return {dim_tensor(graph, std::move(result), picked.dims(), types[0].dtype)};
}

}  // namespace

Folded fold(Graph& graph, const OpRef& op, ValueSpan inputs, const Types& types) {
  if (op->as<Constant>() != nullptr) return {.recipe = make_recipe(op, {})};
  if (!graph.options().evaluator || op->traits().never_folds || op->traits().has_effects ||
      !is_static(op->parameters())) {
    return {};
  }
  if (std::all_of(inputs.begin(), inputs.end(), [](Value x) { return !x || x.is_constant(); })) {
    return fold_constants(graph, op, inputs, types);
  }
  return {.values = fold_symbolic_move(graph, op, inputs, types)};
}

}  // namespace azl
