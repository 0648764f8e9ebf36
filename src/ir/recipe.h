// How to make a constant, apart from any graph: a literal, or an operator applied to recipes. It
// lets a constant cross into a subgraph, and it is the key under which its packed form is shared.
#pragma once

#include <memory>
#include <vector>

#include "ir/graph.h"

namespace azl {

struct Recipe;

struct RecipeOutput {
  std::shared_ptr<const Recipe> recipe;  // Null for an omitted operand.
  int index = 0;

  uint64_t hash() const;
  bool operator==(const RecipeOutput& other) const;
};

struct Recipe {
  OpRef op;
  std::vector<RecipeOutput> operands;
  uint64_t hash = 0;
  int64_t size = 1;  // The operators in it, with a shared one counted each time.
};

// The operands must be constant or null.
std::shared_ptr<const Recipe> make_recipe(OpRef op, ValueSpan operands);
RecipeOutput recipe_of(Value value);

// Adds the recipe's nodes to `graph`.
Value instantiate(const RecipeOutput& output, Graph& graph);

// Does the work, and lets go of the pages of the mapped literals that it read.
std::vector<Tensor> cook(const Recipe& recipe, const Evaluator& evaluator);

}  // namespace azl
