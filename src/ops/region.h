// A fused region: a list of elementwise instructions that is run once for each index of one shape,
// with no tensors in between. It means exactly what its instructions mean as separate nodes, so
// every result is rounded or wrapped to its own type.
#pragma once

#include <variant>
#include <vector>

#include "ops/elementwise.h"

namespace azl {

struct Region {
  static constexpr std::string_view kName = "region";
  static constexpr int kMostInputs = 32;
  static constexpr int kMostInstructions = 48;

  // Values are numbered: first the node's inputs, then the result of each instruction.
  struct Instruction {
    std::variant<Elementwise, Cast> op;
    std::vector<int> operands;  // Earlier values.
    DType dtype;                // Of the result.

    bool operator==(const Instruction&) const = default;
  };

  Shape shape;  // Of every output. Each input broadcasts to it.
  std::vector<Instruction> instructions;
  std::vector<int> outputs;  // Results of instructions, each at most once.

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return shape; }
  std::string describe() const;
  bool operator==(const Region&) const = default;
};

// Whether the node is an Elementwise or a Cast whose types all take whole bytes.
bool fits_in_region(const Node& node);

// What such a node does, applied to the given values of a region.
Region::Instruction instruction_for(const Node& node, std::vector<int> operands);

}  // namespace azl
