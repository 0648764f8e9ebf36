#include "session/input_check.h"

#include <algorithm>

namespace azl {
namespace {

using Kind = onnx::Type::Kind;

bool fits_shape(const onnx::Type& type, const Tensor& tensor) {
  return !type.shape ||
         std::equal(type.shape->begin(), type.shape->end(), tensor.dims().begin(),
                    tensor.dims().end(), [](const onnx::Dimension& declared, int64_t size) {
                      return declared.size.value_or(size) == size;
                    });
}

// The shapes of the tensors inside a sequence or an optional are hints.
bool fits(const onnx::Type& type, const Datum& datum, bool with_shape) {
  switch (type.kind) {
    case Kind::kTensor:
    case Kind::kSparseTensor:
      return datum.is_tensor() &&
             (type.dtype == DType::kUndefined || datum.tensor().dtype() == type.dtype) &&
             (!with_shape || fits_shape(type, datum.tensor()));
    case Kind::kSequence:
      return datum.is_sequence() &&
             std::all_of(datum.sequence().begin(), datum.sequence().end(),
                         [&](const Datum& item) { return fits(*type.element, item, false); });
    case Kind::kMap:
      return datum.is_map() && datum.map().keys.dtype() == type.dtype &&
             fits(*type.element, datum.map().values, false);
    case Kind::kOptional:
      return datum.is_none() || fits(*type.element, datum, false);
    default:
      return true;
  }
}

std::string expectation(const onnx::Type& type) {
  if (type.kind != Kind::kTensor) return to_string(type);
  if (!type.shape) return formatted("{} of any shape", type.dtype);
  std::vector<std::string> sizes;
  for (const onnx::Dimension& dimension : *type.shape) {
    if (dimension.size) {
      sizes.push_back(formatted("{}", *dimension.size));
    } else {
      sizes.push_back(dimension.name.empty() ? "?" : dimension.name);
    }
  }
  return formatted("{}[{}]", type.dtype, joined(sizes, ","));
}

}  // namespace

void check_input(const onnx::ValueInfo& declared, const Datum& given) {
  if (fits(declared.type, given, true)) return;
  if (given.is_none()) {
    fail(ErrorCode::kInvalidArgument, "the input \"{}\" is missing; expected {}", declared.name,
         expectation(declared.type));
  }
  fail(ErrorCode::kInvalidArgument, "the input \"{}\" is {}; expected {}", declared.name, given,
       expectation(declared.type));
}

}  // namespace azl
