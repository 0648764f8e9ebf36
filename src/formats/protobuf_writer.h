// Builds a protobuf message in pieces, so that the tensors in it are never copied.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "tensor/tensor.h"

namespace azl {

using ByteSink = FunctionRef<void(std::string_view bytes)>;

class ProtobufWriter {
 public:
  void integer(uint32_t field, int64_t value);
  void float32(uint32_t field, float value);
  void bytes(uint32_t field, std::string_view value);
  void elements(uint32_t field, const Tensor& tensor);
  void message(uint32_t field, ProtobufWriter nested);

  // Leaves an empty one out.
  void text(uint32_t field, std::string_view value);

  // Copies the fields of another message as they are, but for those that are `known`.
  void other_fields(std::string_view original, std::initializer_list<uint32_t> known);

  uint64_t size() const { return size_; }
  void write_to(ByteSink sink) const;

 private:
  // Some bytes, and then a tensor's if it has any.
  struct Piece {
    std::string head;
    Tensor tail;
  };

  void append(std::string_view bytes);
  void append_varint(uint64_t value);
  void append_length(uint32_t field, uint64_t length);

  std::vector<Piece> pieces_;
  uint64_t size_ = 0;
};

// In parts, letting the pages of a mapped tensor go as they are written.
void write_elements(const Tensor& tensor, ByteSink sink);

}  // namespace azl
