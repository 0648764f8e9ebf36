#include "tools/elements.h"

#include <algorithm>
#include <cmath>

#include "tensor/convert.h"

namespace azl::tools {
namespace {

using Difference = std::optional<std::string>;

bool is_complex(DType dtype) {
  return dtype == DType::kComplex64 || dtype == DType::kComplex128;
}

// A complex tensor's real and imaginary parts, one after the other.
Tensor parts_of(const Tensor& tensor) {
  const DType part = tensor.dtype() == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  return {part, {2 * tensor.count()}, tensor.data(), tensor.storage()};
}

template <class T>
T element(const Tensor& tensor, int64_t position) {
  // Eight elements of any type begin on a byte.
  constexpr int64_t kGroup = 8;
  const int64_t first = position / kGroup * kGroup;
  const auto* source = static_cast<const char*>(tensor.data()) + byte_size(tensor.dtype(), first);
  T group[kGroup];
  convert(tensor.dtype(), source, kDTypeOf<T>, group, position - first + 1);
  return group[position - first];
}

Ints coordinates(int64_t position, const Ints& dims) {
  Ints index(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis]) {
    index[axis] = position % dims[axis];
  }
  return index;
}

struct Mismatches {
  int64_t first = 0;
  int64_t count = 0;
};

template <class Values, class Agree>
Mismatches count_mismatches(const Values& got, const Values& expected, const Agree& agree) {
  Mismatches found;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!agree(got[i], expected[i]) && found.count++ == 0) found.first = i;
  }
  return found;
}

Mismatches find_mismatches(const Tensor& got, const Tensor& expected, Tolerance tolerance) {
  if (got.dtype() == DType::kString) {
    return count_mismatches(got.values<StringRef>(), expected.values<StringRef>(),
                            [](StringRef a, StringRef b) { return a.view() == b.view(); });
  }
  if (!is_float(got.dtype())) {
    return count_mismatches(to_vector<int64_t>(got), to_vector<int64_t>(expected),
                            [](int64_t a, int64_t b) { return a == b; });
  }
  return count_mismatches(
      to_vector<double>(got), to_vector<double>(expected), [&](double a, double b) {
        if (!std::isfinite(a) || !std::isfinite(b)) {
          return a == b || (std::isnan(a) && std::isnan(b));
        }
        return std::abs(a - b) <= tolerance.absolute + tolerance.relative * std::abs(b);
      });
}

Difference element_difference(const Tensor& got, const Tensor& expected, Tolerance tolerance) {
  if (is_complex(got.dtype())) {
    return element_difference(parts_of(got), parts_of(expected), tolerance);
  }
  // As in the onnx package's runner, bfloat16 may be off by two units in the last place.
  if (got.dtype() == DType::kBfloat16) tolerance.relative = std::max(tolerance.relative, 0x1p-6);
  const auto [first, count] = find_mismatches(got, expected, tolerance);
  if (count == 0) return std::nullopt;
  return formatted("at {} got {}, expected {} ({} of {} elements differ)",
                   coordinates(first, got.dims()), element_text(got, first),
                   element_text(expected, first), count, got.count());
}

Difference within(std::string_view part, const Difference& difference) {
  return difference ? formatted("{}: {}", part, *difference) : difference;
}

}  // namespace

std::string element_text(const Tensor& tensor, int64_t position) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kString) return std::string(tensor.values<StringRef>()[position].view());
  if (dtype == DType::kBool) return element<int64_t>(tensor, position) != 0 ? "true" : "false";
  if (dtype == DType::kUint64) return formatted("{}", element<uint64_t>(tensor, position));
  if (dtype == DType::kFloat64) return formatted("{}", element<double>(tensor, position));
  if (is_integer(dtype)) return formatted("{}", element<int64_t>(tensor, position));
  if (is_float(dtype)) return formatted("{}", element<float>(tensor, position));
  const Tensor parts = parts_of(tensor);
  return formatted("({}, {})", element_text(parts, 2 * position),
                   element_text(parts, 2 * position + 1));
}

Difference first_difference(const Datum& got, const Datum& expected, Tolerance tolerance) {
  // The description holds the kind, and the type and shape or the length.
  if (to_string(got) != to_string(expected)) return formatted("got {}, expected {}", got, expected);
  if (got.is_tensor()) return element_difference(got.tensor(), expected.tensor(), tolerance);
  if (got.is_map()) {
    const Difference keys = first_difference(got.map().keys, expected.map().keys, tolerance);
    if (keys) return within("keys", keys);
    return within("values", first_difference(got.map().values, expected.map().values, tolerance));
  }
  for (size_t i = 0; got.is_sequence() && i < got.sequence().size(); ++i) {
    const Difference item = first_difference(got.sequence()[i], expected.sequence()[i], tolerance);
    if (item) return within(formatted("item {}", i), item);
  }
  return std::nullopt;
}

}  // namespace azl::tools
