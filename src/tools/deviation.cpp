#include "tools/deviation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tensor/convert.h"

namespace azl::tools {
namespace {

// Calls `visit(a, b)` for each pair of elements, as T.
template <class T, class Visit>
void for_each_pair(const Tensor& a, const Tensor& b, const Visit& visit) {
  constexpr int64_t kTile = 1024;
  std::array<T, kTile> left;
  std::array<T, kTile> right;
  for (int64_t first = 0; first < a.count(); first += kTile) {
    const int64_t count = std::min(kTile, a.count() - first);
    const auto load = [&](const Tensor& from, T* to) {
      const char* start = static_cast<const char*>(from.data()) + byte_size(from.dtype(), first);
      convert(from.dtype(), start, kDTypeOf<T>, to, count);
    };
    load(a, left.data());
    load(b, right.data());
    for (int64_t i = 0; i < count; ++i) visit(left[i], right[i]);
  }
}

bool is_whole(DType dtype) {
  return is_integer(dtype) || dtype == DType::kBool;
}

}  // namespace

void Deviation::add(const Datum& got, const Datum& reference) {
  if (got.is_tensor() && reference.is_tensor()) {
    add_tensors(got.tensor(), reference.tensor());
  } else if (to_string(got) != to_string(reference)) {
    mismatch_ = formatted("{} against {}", got, reference);
  } else if (got.is_map()) {
    add_tensors(got.map().keys, reference.map().keys);
    add_tensors(got.map().values, reference.map().values);
  } else if (got.is_sequence()) {
    for (size_t i = 0; i < got.sequence().size(); ++i)
      add(got.sequence()[i], reference.sequence()[i]);
  }
}

void Deviation::add_tensors(const Tensor& got, const Tensor& reference) {
  const bool are_floats = is_float(got.dtype()) && is_float(reference.dtype());
  const bool are_whole = is_whole(got.dtype()) && is_whole(reference.dtype());
  if (got.dims() != reference.dims() ||
      (!are_floats && !are_whole && got.dtype() != reference.dtype())) {
    mismatch_ = formatted("{} against {}", got, reference);
    return;
  }
  elements_ += got.count();
  if (are_floats) {
    add_floats(got, reference);
  } else if (are_whole) {
    for_each_pair<int64_t>(got, reference,
                           [&](int64_t a, int64_t b) { unequal_ += a != b ? 1 : 0; });
  } else if (got.dtype() == DType::kString) {
    for (int64_t i = 0; i < got.count(); ++i) {
      if (got.values<StringRef>()[i].view() != reference.values<StringRef>()[i].view()) ++unequal_;
    }
  } else if (!identical(got, reference)) {
    unequal_ += got.count();
  }
}

void Deviation::add_floats(const Tensor& got, const Tensor& reference) {
  for_each_pair<double>(got, reference, [&](double a, double b) {
    if (!std::isfinite(a) || !std::isfinite(b)) {
      if (a != b && !(std::isnan(a) && std::isnan(b))) ++unequal_;
      return;
    }
    max_error_ = std::max(max_error_, std::abs(a - b));
    largest_ = std::max(largest_, std::abs(b));
    error_squares_ += (a - b) * (a - b);
    got_squares_ += a * a;
    reference_squares_ += b * b;
    products_ += a * b;
  });
}

bool Deviation::is_within(double relative, double absolute) const {
  return mismatch_.empty() && unequal_ == 0 && max_error_ <= absolute + relative * largest_;
}

// A ratio with nothing to divide by is not finite, which JSON writes as null.
void Deviation::describe(Json& description) const {
  const bool is_exact = error_squares_ == 0;
  description["max_error"] = max_error_;
  description["largest"] = largest_;
  description["relative_error"] = is_exact ? 0 : std::sqrt(error_squares_ / reference_squares_);
  description["cosine"] =
      is_exact ? 1 : products_ / (std::sqrt(got_squares_) * std::sqrt(reference_squares_));
  description["unequal"] = unequal_;
  description["elements"] = elements_;
  if (!mismatch_.empty()) description["mismatch"] = mismatch_;
}

}  // namespace azl::tools
