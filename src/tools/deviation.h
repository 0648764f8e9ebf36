// How far a value is from a reference, as a whole.
#pragma once

#include <string>

#include "tools/request.h"

namespace azl::tools {

// Adds up over the tensors of a value, and over several pairs of values. Floats of different types
// are comparable, and so are integers.
class Deviation {
 public:
  void add(const Datum& got, const Datum& reference);

  // Floats may be off by `absolute`, plus `relative` times the reference's largest magnitude.
  // Every other element, and one that is not finite, must be equal.
  bool is_within(double relative, double absolute) const;

  // "max_error", "largest", "relative_error" (of the Euclidean norm), "cosine", "unequal" (those
  // that must be equal and are not), "elements", and any "mismatch".
  void describe(Json& description) const;

 private:
  void add_tensors(const Tensor& got, const Tensor& reference);
  void add_floats(const Tensor& got, const Tensor& reference);

  std::string mismatch_;
  int64_t elements_ = 0;
  int64_t unequal_ = 0;
  double max_error_ = 0;
  double largest_ = 0;
  double error_squares_ = 0;
  double got_squares_ = 0;
  double reference_squares_ = 0;
  double products_ = 0;
};

}  // namespace azl::tools
