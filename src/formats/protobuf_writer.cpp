#include "formats/protobuf_writer.h"

#include <algorithm>
#include <protozero/varint.hpp>

#include "formats/protobuf.h"

namespace azl {
namespace {

using Wire = protozero::pbf_wire_type;

uint64_t key_of(uint32_t field, Wire wire) {
  return uint64_t{field} << 3 | static_cast<uint64_t>(wire);
}

}  // namespace

void ProtobufWriter::integer(uint32_t field, int64_t value) {
  append_varint(key_of(field, Wire::varint));
  append_varint(static_cast<uint64_t>(value));
}

void ProtobufWriter::float32(uint32_t field, float value) {
  append_varint(key_of(field, Wire::fixed32));
  append({reinterpret_cast<const char*>(&value), sizeof(value)});
}

void ProtobufWriter::bytes(uint32_t field, std::string_view value) {
  append_length(field, value.size());
  append(value);
}

void ProtobufWriter::text(uint32_t field, std::string_view value) {
  if (!value.empty()) bytes(field, value);
}

void ProtobufWriter::elements(uint32_t field, const Tensor& tensor) {
  append_length(field, tensor.byte_size());
  pieces_.back().tail = tensor;
  size_ += tensor.byte_size();
}

void ProtobufWriter::message(uint32_t field, ProtobufWriter nested) {
  append_length(field, nested.size_);
  for (Piece& piece : nested.pieces_) {
    append(piece.head);
    if (piece.tail.count() == 0) continue;
    size_ += piece.tail.byte_size();
    pieces_.back().tail = std::move(piece.tail);
  }
}

void ProtobufWriter::other_fields(std::string_view original,
                                  std::initializer_list<uint32_t> known) {
  std::string_view rest = original;
  for (ProtobufMessage fields(original); fields.next(); rest = fields.rest()) {
    const bool is_known = std::ranges::find(known, fields.field()) != known.end();
    fields.skip();
    if (!is_known) append(rest.substr(0, rest.size() - fields.rest().size()));
  }
}

void ProtobufWriter::write_to(ByteSink sink) const {
  for (const Piece& piece : pieces_) {
    sink(piece.head);
    if (piece.tail.count() > 0) write_elements(piece.tail, sink);
  }
}

void ProtobufWriter::append(std::string_view bytes) {
  if (pieces_.empty() || pieces_.back().tail.count() > 0) pieces_.emplace_back();
  pieces_.back().head += bytes;
  size_ += bytes.size();
}

void ProtobufWriter::append_varint(uint64_t value) {
  char encoded[protozero::max_varint_length];
  append({encoded, static_cast<size_t>(protozero::add_varint_to_buffer(encoded, value))});
}

void ProtobufWriter::append_length(uint32_t field, uint64_t length) {
  append_varint(key_of(field, Wire::length_delimited));
  append_varint(length);
}

void write_elements(const Tensor& tensor, ByteSink sink) {
  constexpr size_t kPartSize = size_t{8} << 20;
  const std::string_view all(static_cast<const char*>(tensor.data()), tensor.byte_size());
  for (size_t done = 0; done < all.size(); done += kPartSize) {
    const std::string_view part = all.substr(done, kPartSize);
    sink(part);
    if (tensor.storage()) tensor.storage()->release_pages(part.data(), part.size());
  }
}

}  // namespace azl
