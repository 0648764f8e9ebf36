// The inputs of a graph that is built for its actual inputs: what it expects of them, and how
// unexpected ones change it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "tensor/datum.h"

namespace azl::import {

struct Parameter {
  // How much of the actual input goes into the graph.
  enum class Detail : uint8_t {
    kType,      // Symbolic sizes are at least 1, and equal ones are equal; else a variant is built.
    kOnes,      // The same, and which are 1. An opaque type is replaced by the actual one.
    kShape,     // Every size.
    kValue,     // The elements.
    kOverride,  // As kOnes if it is given; otherwise the graph has no value for it.
  };

  Type type;
  Detail detail = Detail::kType;
};

class Signature {
 public:
  explicit Signature(std::vector<Parameter> parameters);

  // As GraphSource::key.
  std::string key(std::span<const Datum> inputs) const;

  // Adds the inputs to `graph`, and returns the value to use for each.
  Values add_inputs(Graph& graph, std::span<const Datum> inputs) const;

 private:
  struct Position {
    size_t input;
    int axis;
  };

  // A symbolic size, and the group of those that are expected to equal it.
  struct SymbolicSize {
    Position position;
    size_t group;
  };

  // The first of its group that has the same actual size.
  Position twin_of(const SymbolicSize& size, std::span<const Datum> inputs) const;

  std::vector<Parameter> parameters_;
  std::vector<SymbolicSize> sizes_;
  std::vector<std::vector<Position>> groups_;
};

}  // namespace azl::import
