#include "tensor/datum.h"

namespace azl {

Datum::Datum(Sequence items) : value_(std::make_shared<const Sequence>(std::move(items))) {}

Datum::Datum(Map map) : value_(std::make_shared<const Map>(std::move(map))) {}

const Tensor& Datum::tensor() const {
  if (!is_tensor()) fail("expected a tensor, got {}", *this);
  return std::get<1>(value_);
}

const Sequence& Datum::sequence() const {
  if (!is_sequence()) fail("expected a sequence, got {}", *this);
  return *std::get<2>(value_);
}

const Map& Datum::map() const {
  if (!is_map()) fail("expected a map, got {}", *this);
  return *std::get<3>(value_);
}

Datum Datum::owned() const {
  // A string tensor that owns its elements may still borrow their characters.
  if (is_tensor()) return tensor().dtype() == DType::kString ? tensor().clone() : tensor().owned();
  if (is_map()) return Datum(Map{map().keys.owned(), map().values.owned()});
  if (is_none()) return {};
  Sequence items;
  items.reserve(sequence().size());
  for (const Datum& item : sequence()) items.push_back(item.owned());
  return Datum(std::move(items));
}

std::string to_string(const Datum& datum) {
  if (datum.is_tensor()) return to_string(datum.tensor());
  if (datum.is_sequence()) return formatted("a sequence of {}", datum.sequence().size());
  return datum.is_map() ? "a map" : "an empty optional";
}

}  // namespace azl
