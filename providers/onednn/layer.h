// One node as a oneDNN primitive, for given sizes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "onednn/library.h"

namespace azl::onednn {

// What a primitive reads: a value of the graph, or else a literal.
struct Use {
  int role;  // DNNL_ARG_...
  Value value;
  Tensor literal;
  Layout plain;   // The dense value, with its axes in the primitive's order.
  Layout wanted;  // Empty until the primitive has chosen.
};

struct Layer {
  dnnl::primitive_desc description;  // Empty where the result is a copy of the one use.
  std::vector<Use> uses;

  // What the result's memory must hold beforehand, to be added to it.
  std::optional<Use> summand;

  Layout plain_result;

  // Whether it gives a number where the operator's definition gives NaN or infinity.
  bool hides_non_finite = false;
};

// What is known of the run that a layer is for.
class Situation {
 public:
  virtual ~Situation() = default;

  virtual int64_t size(const Dim& dim) const = 0;

  // The layout that a value has already, if its axes are those of `plain`; else `plain`.
  virtual Layout layout(Value value, const Layout& plain) const = 0;

  Ints sizes(DimSpan shape) const;
};

// Thrown where oneDNN cannot do a node, or would do it slowly.
struct Declined {
  std::string reason;
};

Layer make_layer(const Node& node, const Situation& situation);

}  // namespace azl::onednn
