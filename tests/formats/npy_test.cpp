#include "formats/npy.h"

#include "tensor/convert.h"
#include "test_support.h"

namespace azl {
namespace {

using enum DType;
using namespace std::string_literals;
using Strings = std::vector<std::string>;

std::string npy(std::string_view type, std::string_view shape, const std::string& data,
                std::string_view fortran_order = "False", char version = 1) {
  const std::string header = formatted("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n",
                                       type, fortran_order, shape);
  const std::string length =
      static_cast<char>(header.size()) + std::string(version == 1 ? 1 : 3, '\0');
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

Tensor parse(const std::string& bytes, DType expected = kUndefined) {
  return read_npy(TemporaryFolder().write("x.npy", bytes), expected);
}

TEST(Npy, ReadsEveryVersionAndOrder) {
  for (const char version : {1, 2, 3}) {
    const Tensor tensor =
        parse(npy("'>i2'", "(2L, 3)", "\0\1\0\4\0\2\0\5\0\3\1\0"s, "True", version));
    EXPECT_EQ(to_string(tensor), "int16[2,3]");
    EXPECT_EQ(to_vector<int64_t>(tensor), (Ints{1, 2, 3, 4, 5, 256}));
  }
}

TEST(Npy, ReadsStrings) {
  EXPECT_TRUE(identical(parse(npy("'|S2'", "(2,)", "abc\0"s)),
                        Tensor::from_strings({2}, Strings{"ab", "c"})));
  EXPECT_TRUE(identical(parse(npy("'>U2'", "()", "\0\0\x20\xAC\0\0\0\0"s)),
                        Tensor::from_strings({}, Strings{"€"})));
}

TEST(Npy, ReadsUntypedBytesAsTheExpectedType) {
  EXPECT_EQ(to_vector<float>(parse(npy("'<V2'", "()", "\xC0\x3F"), kBfloat16))[0], 1.5);
  EXPECT_EQ(to_vector<int64_t>(parse(npy("'<V1'", "(3,)", "\1\x0F\2"), kInt4)), (Ints{1, -1, 2}));
}

TEST(Npy, ReadsWhatItWrites) {
  const TemporaryFolder folder;
  const Tensor numbers = Tensor::of<int64_t>({3}, {1, 0, -2});
  const auto round_trip = [&](const Tensor& tensor) {
    write_npy(folder.path("x.npy"), tensor);
    return read_npy(folder.path("x.npy"));
  };
  for (const Tensor& tensor :
       {numbers, convert(numbers, kFloat16), convert(numbers, kBool), Tensor::scalar(2.5),
        Tensor::zeros(kComplex64, {2, 0}), Tensor::from_strings({2, 1}, Strings{"é😀", ""})}) {
    EXPECT_TRUE(identical(round_trip(tensor), tensor)) << to_string(tensor);
  }
  EXPECT_TRUE(identical(round_trip(convert(numbers, kBfloat16)), convert(numbers, kFloat32)));
  EXPECT_TRUE(identical(round_trip(convert(numbers, kInt4)), convert(numbers, kInt8)));
}

TEST(Npy, SaysWhyItRefusesAFile) {
  const std::pair<std::string, std::string_view> files[] = {
      {npy("'|O'", "(1,)", "x"), "pickled"},
      {npy("[('a', '<f4')]", "(1,)", "xxxx"), "structured"},
      {npy("'<M8[s]'", "()", "xxxxxxxx"), "not supported"},
      {npy("'<V2'", "()", "xx"), "untyped"},
      {npy("'<f4'", "(1000000000000,)", "xxxx"), "truncated"},
      {npy("'<f4'", "(-1,)", ""), "malformed"},
      {npy("'<f4'", "(1", ""), "malformed"},
      {npy("'<f4'", "()", "xxxx").substr(0, 20), "truncated"},
      {"PK\3\4arr_0.npy", ".npz"},
      {"", "empty"},
  };
  for (const auto& file : files) {
    EXPECT_TRUE(fails_with(ErrorCode::kInvalidFile, file.second, [&] { parse(file.first); }));
  }
}

}  // namespace
}  // namespace azl
