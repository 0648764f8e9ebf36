#include "ir/message.h"

namespace azl {

std::string Message::text(FunctionRef<Dim(const Dim&)> resolve) const {
  std::string text;
  std::string_view rest = pattern_;
  for (const Part& part : parts_) {
    const size_t field = rest.find("{}");
    if (field == std::string_view::npos) break;
    Shape dims;
    for (const Dim& dim : part.dims) dims.push_back(resolve(dim));
    text += rest.substr(0, field);
    text += part.text + (part.bracketed ? to_string(dims) : joined(dims, ""));
    rest.remove_prefix(field + 2);
  }
  return text += rest;
}

void Message::add(const Dim& dim) {
  parts_.push_back({"", {dim}, false});
}

void Message::add(const Shape& shape) {
  parts_.push_back({"", shape, true});
}

void Message::add(const Type& type) {
  parts_.push_back({std::string(to_string(type.dtype)), type.shape, true});
}

void Message::add(Value value) {
  if (value) {
    add(value.type());
  } else {
    add_text(to_string(value));
  }
}

void Message::add_text(std::string text) {
  parts_.push_back({std::move(text), {}, false});
}

}  // namespace azl
