#include "tensor/dtype.h"

#include <array>

#include "base/error.h"
#include "base/integers.h"

namespace azl {
namespace {

enum class Kind : uint8_t { kOther, kFloat, kSigned, kUnsigned };

struct Row {
  std::string_view name;
  int bits;
  Kind kind;
};

// Indexed by DType.
constexpr std::array<Row, 29> kRows = {{
    {"undefined", 8, Kind::kOther},
    {"float32", 32, Kind::kFloat},
    {"uint8", 8, Kind::kUnsigned},
    {"int8", 8, Kind::kSigned},
    {"uint16", 16, Kind::kUnsigned},
    {"int16", 16, Kind::kSigned},
    {"int32", 32, Kind::kSigned},
    {"int64", 64, Kind::kSigned},
    {"string", 8 * sizeof(StringRef), Kind::kOther},
    {"bool", 8, Kind::kOther},
    {"float16", 16, Kind::kFloat},
    {"float64", 64, Kind::kFloat},
    {"uint32", 32, Kind::kUnsigned},
    {"uint64", 64, Kind::kUnsigned},
    {"complex64", 64, Kind::kOther},
    {"complex128", 128, Kind::kOther},
    {"bfloat16", 16, Kind::kFloat},
    {"float8_e4m3fn", 8, Kind::kFloat},
    {"float8_e4m3fnuz", 8, Kind::kFloat},
    {"float8_e5m2", 8, Kind::kFloat},
    {"float8_e5m2fnuz", 8, Kind::kFloat},
    {"uint4", 4, Kind::kUnsigned},
    {"int4", 4, Kind::kSigned},
    {"float4_e2m1fn", 4, Kind::kFloat},
    {"float8_e8m0fnu", 8, Kind::kFloat},
    {"uint2", 2, Kind::kUnsigned},
    {"int2", 2, Kind::kSigned},
    {"float6_e2m3fn", 6, Kind::kFloat},
    {"float6_e3m2fn", 6, Kind::kFloat},
}};

const Row& row(DType dtype) {
  return kRows[static_cast<size_t>(dtype)];
}

}  // namespace

std::string_view to_string(DType dtype) {
  return row(dtype).name;
}

std::optional<DType> dtype_from_onnx(int64_t code) {
  if (code <= 0 || code >= static_cast<int64_t>(kRows.size())) return std::nullopt;
  return static_cast<DType>(code);
}

int bit_width(DType dtype) {
  return row(dtype).bits;
}

bool is_float(DType dtype) {
  return row(dtype).kind == Kind::kFloat;
}

bool is_signed_integer(DType dtype) {
  return row(dtype).kind == Kind::kSigned;
}

bool is_unsigned_integer(DType dtype) {
  return row(dtype).kind == Kind::kUnsigned;
}

int64_t byte_size(DType dtype, int64_t count) {
  return ceil_div(checked_multiply(count, bit_width(dtype)), 8);
}

DType compute_type(DType dtype) {
  if (is_float(dtype)) return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
  if (dtype == DType::kInt64 || dtype == DType::kUint32) return DType::kInt64;
  if (dtype == DType::kUint64) return dtype;
  if (is_integer(dtype) || dtype == DType::kBool) return DType::kInt32;
  fail("cannot do arithmetic on {}", dtype);
}

}  // namespace azl
