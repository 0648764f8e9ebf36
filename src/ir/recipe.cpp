#include "ir/recipe.h"

#include "ir/basic_ops.h"

namespace azl {
namespace {

Values instantiate_all(const Recipe& recipe, Graph& graph) {
  Values operands;
  operands.reserve(recipe.operands.size());
  for (const RecipeOutput& operand : recipe.operands) {
    operands.push_back(instantiate(operand, graph));
  }
  return graph.add(recipe.op, std::move(operands));
}

}  // namespace

uint64_t RecipeOutput::hash() const {
  return recipe ? hash_combine(recipe->hash, index) : 0;
}

bool RecipeOutput::operator==(const RecipeOutput& other) const {
  if (index != other.index || hash() != other.hash()) return false;
  if (!recipe || !other.recipe || recipe == other.recipe) return recipe == other.recipe;
  return recipe->op->equals(*other.recipe->op) && recipe->operands == other.recipe->operands;
}

std::shared_ptr<const Recipe> make_recipe(OpRef op, ValueSpan operands) {
  auto recipe = std::make_shared<Recipe>();
  recipe->hash = op->hash();
  recipe->op = std::move(op);
  for (const Value value : operands) {
    const RecipeOutput& operand = recipe->operands.emplace_back(recipe_of(value));
    recipe->hash = hash_combine(recipe->hash, operand.hash());
    recipe->size += operand.recipe ? operand.recipe->size : 0;
  }
  return recipe;
}

RecipeOutput recipe_of(Value value) {
  if (!value) return {};
  AZL_ASSERT(value.is_constant());
  return {value.node().recipe(), value.index()};
}

Value instantiate(const RecipeOutput& output, Graph& graph) {
  return output.recipe ? instantiate_all(*output.recipe, graph)[output.index] : Value();
}

std::vector<Tensor> cook(const Recipe& recipe, const Evaluator& evaluator) {
  Graph graph;
  graph.finish(instantiate_all(recipe, graph));
  std::vector<Tensor> results = evaluator.evaluate(graph);
  for (const Node* node : graph.nodes()) {
    if (const auto* literal = node->as<Constant>()) literal->tensor.release_pages();
  }
  return results;
}

}  // namespace azl
