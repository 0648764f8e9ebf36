// Vectors of tensor elements, and conversions between their types as tensor/convert.h defines them.
#pragma once

#include "jit/codegen/term.h"
#include "tensor/convert.h"

namespace azl::jit {

// A bool is one bit. Float32 and float64 are LLVM's floats, and every other type is an integer with
// the element's bits.
struct Vector {
  Term term;
  DType dtype = DType::kUndefined;
  std::optional<double> literal;  // The value of every lane, if it is known and a double holds it.
};

// An element as it lies in memory, where a bool is a byte.
Element stored_element(DType dtype);

Vector from_stored(const Term& stored, DType dtype);
Term to_stored(const Vector& x);

// The one element of a numeric or boolean tensor in every lane.
Vector literal_vector(Writer& writer, const Tensor& literal, int lanes);

Vector cast(const Vector& x, DType to, ConvertOptions options = {});

}  // namespace azl::jit
