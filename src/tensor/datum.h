// Any value that a model takes or gives: a tensor, a sequence, a map, or nothing.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace azl {

class Datum;

using Sequence = std::vector<Datum>;

// Two one-dimensional tensors of equal length. Keys are integers or strings.
struct Map {
  Tensor keys;
  Tensor values;
};

// An ONNX optional is its element when it has one, and none otherwise. Copies are shallow.
class Datum {
 public:
  Datum() = default;
  Datum(Tensor tensor) : value_(std::move(tensor)) {}
  explicit Datum(Sequence items);
  explicit Datum(Map map);

  bool is_none() const { return value_.index() == 0; }
  bool is_tensor() const { return value_.index() == 1; }
  bool is_sequence() const { return value_.index() == 2; }
  bool is_map() const { return value_.index() == 3; }

  // Each throws, saying what the datum is instead.
  const Tensor& tensor() const;
  const Sequence& sequence() const;
  const Map& map() const;

  // With every borrowed tensor in it cloned.
  Datum owned() const;

 private:
  std::variant<std::monostate, Tensor, std::shared_ptr<const Sequence>, std::shared_ptr<const Map>>
      value_;
};

// "float32[2,3]", "a sequence of 4", "a map", "an empty optional"
std::string to_string(const Datum& datum);

}  // namespace azl
