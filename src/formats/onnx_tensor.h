// Reads TensorProto and SparseTensorProto messages, for the other ONNX readers of this folder.
#pragma once

#include <memory>
#include <string_view>

#include "formats/external_data.h"
#include "formats/onnx_model.h"

namespace azl::onnx {

// Protobuf's own libraries stop at 2 GiB; larger models use external data, which has no limit.
constexpr int64_t kLargestFile = (int64_t{1} << 32) - 1;

// Of graphs in graphs, types in types, or sequences in sequences. It bounds the use of the stack.
constexpr int kDeepestNesting = 64;

// Where the messages being read come from.
struct Source {
  std::shared_ptr<const Storage> storage;  // Holds their bytes.
  ExternalData external;
};

Initializer read_tensor(std::string_view message, Source& source);

// The result is dense.
Initializer read_sparse_tensor(std::string_view message, Source& source);

// A StringStringEntryProto.
StringPairs::value_type read_string_pair(std::string_view message);

// The depth one level further in. Throws past kDeepestNesting.
int deeper(int depth, std::string_view what);

// Throws unless `code` is a TensorProto.DataType that names a type.
DType element_type(int64_t code);

}  // namespace azl::onnx
