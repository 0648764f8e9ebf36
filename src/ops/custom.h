// Operators that the host program supplies.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "tensor/datum.h"

namespace azl {

// A single number or string is a scalar, and a list has one axis.
using CustomAttributes = std::vector<std::pair<std::string, Tensor>>;

struct CustomOperator {
  std::string domain;  // Empty for the default domain.
  std::string name;

  // Called from many threads at once. The inputs are borrowed, and an omitted one is none. The
  // outputs must own their memory.
  std::function<void(const CustomAttributes&, std::span<const Datum> inputs,
                     std::span<Datum> outputs)>
      run;
};

// Its results are opaque, so the nodes that use them are compiled for what they turn out to be.
struct Custom {
  static constexpr std::string_view kName = "custom";
  static constexpr bool kNeverFolds = true;

  std::shared_ptr<const CustomOperator> function;
  std::shared_ptr<const CustomAttributes> attributes;
  size_t result_count = 0;

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return Types(result_count); }
  std::string describe() const { return function->name; }
  bool operator==(const Custom&) const = default;
};

}  // namespace azl
