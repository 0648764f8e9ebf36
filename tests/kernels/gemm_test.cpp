#include "kernels/gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "kernels/dispatch.h"
#include "kernels/gates.h"
#include "kernels/general_gemm.h"
#include "tensor/convert.h"

namespace azl::kernels {
namespace {

struct Sizes {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Every tile height and width, several passes and blocks, one row, and few columns.
constexpr Sizes kSizes[] = {{1, 1, 1},     {1, 32, 64},    {1, 700, 333}, {2, 17, 16},
                            {3, 40, 130},  {4, 9, 33},     {5, 600, 48},  {6, 3, 7},
                            {7, 1100, 65}, {12, 64, 128},  {13, 513, 63}, {50, 70, 1},
                            {41, 35, 3},   {300, 20, 600}, {9, 0, 21},    {4, 4, 4},
                            {3, 5, 35},    {60, 30, 130},  {53, 790, 124}};

std::vector<float> random_values(int64_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(engine);
  return values;
}

double activated(double x, const Activation& activation) {
  switch (activation.kind) {
    case Activation::Kind::kClamp:
      return std::clamp<double>(x, activation.alpha, activation.beta);
    case Activation::Kind::kHardSwish:
      return x * std::clamp(activation.alpha * x + activation.beta, 0.0, 1.0);
    case Activation::Kind::kGelu:
      return x * (1 + std::erf(x / std::sqrt(2.0))) / 2;
    default:
      return x;
  }
}

double expected(const Gemm& product, int64_t row, int64_t column) {
  double sum = 0;
  for (int64_t k = 0; k < product.depth; ++k) {
    sum += double{*product.left.at(row, k)} * *product.right.at(k, column);
  }
  const Epilogue epilogue = product.epilogue.at(row, column);
  if (epilogue.bias != nullptr) sum += *epilogue.bias;
  if (epilogue.residual != nullptr) sum += *epilogue.residual;
  sum = activated(sum, epilogue.activation);
  return epilogue.scale == nullptr ? sum : sum * *epilogue.scale + *epilogue.shift;
}

// Row-major operands, and results with a gap after each row that must stay as it is.
struct Problem {
  static constexpr float kGap = 1234;

  std::vector<float> left;
  std::vector<float> right;
  Gemm product;

  explicit Problem(Sizes sizes)
      : left(random_values(sizes.rows * sizes.depth, 1)),
        right(random_values(sizes.depth * sizes.columns, 2)),
        product{.rows = sizes.rows,
                .columns = sizes.columns,
                .depth = sizes.depth,
                .left = {left.data(), sizes.depth},
                .right = {right.data(), sizes.columns},
                .result_stride = sizes.columns + 1} {}

  std::vector<float> run(int threads) {
    std::vector<float> result(product.rows * product.result_stride, kGap);
    product.result = result.data();
    gemm(product, Threads(threads));
    return result;
  }

  void check() {
    SCOPED_TRACE(formatted("{} x {} x {}", product.rows, product.depth, product.columns));
    const std::vector<float> result = run(1);
    for (int64_t i = 0; i < std::ssize(result); ++i) {
      const int64_t column = i % product.result_stride;
      const bool is_gap = column == product.columns;
      const double wanted = is_gap ? kGap : expected(product, i / product.result_stride, column);
      ASSERT_NEAR(result[i], wanted, 1e-6 + 2e-7 * product.depth) << "at " << i;
    }
    EXPECT_TRUE(result == run(3));
  }
};

TEST(Gemm, TakesEveryLayoutOfOperands) {
  for (const Sizes sizes : kSizes) {
    Problem problem(sizes);
    for (const Matrix left : {problem.product.left, Matrix{problem.left.data(), 1, sizes.rows}}) {
      const float* data = problem.right.data();
      for (const Matrix right : {Matrix{data, sizes.columns}, Matrix{data, 1, sizes.depth},
                                 Matrix{data, sizes.columns, 0}}) {
        problem.product.left = left;
        problem.product.right = right;
        problem.check();
      }
    }
  }
}

TEST(Gemm, PacksMisalignedWeightsOfEachType) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBfloat16}) {
    for (const Sizes sizes : kSizes) {
      for (const bool transposed : {false, true}) {
        Problem problem(sizes);
        const Ints dims = {sizes.depth, sizes.columns};
        const Ints strides = transposed ? Ints{1, sizes.depth} : Ints{sizes.columns, 1};
        const int64_t count = sizes.depth * sizes.columns;
        std::vector<std::byte> bytes(1 + byte_size(dtype, count));
        convert(DType::kFloat32, problem.right.data(), dtype, bytes.data() + 1, count);
        convert(dtype, bytes.data() + 1, DType::kFloat32, problem.right.data(), count);
        PackedMatrix packed(dtype, sizes.depth, sizes.columns);
        packed.fill(0, {bytes.data() + 1, dtype, count, dims, strides}, nullptr, Threads(2));
        problem.product.right = {problem.right.data(), strides[0], strides[1]};
        problem.product.packed = &packed;
        problem.check();
      }
    }
  }
}

TEST(Gemm, PacksSeveralSourcesSideBySide) {
  Problem problem({8, 19, 150});
  problem.product.right = {problem.right.data(), 1, 19};
  PackedMatrix packed(DType::kFloat32, 19, 150);
  for (const auto& [first, count] : {std::pair{0, 5}, {5, 100}, {105, 45}}) {
    const Ints dims = {19, count};
    const Ints strides = {1, 19};
    const TensorView part{&problem.right[first * 19], DType::kFloat32, product(dims), dims,
                          strides};
    packed.fill(first, part, nullptr, Threads());
  }
  problem.product.packed = &packed;
  problem.check();
}

TEST(Gemm, AppliesTheEpilogue) {
  using enum Activation::Kind;
  for (const Activation activation :
       {Activation{}, {kClamp, 0, 2}, {kHardSwish, 1.0F / 6, 0.5F}, {kGelu}}) {
    for (const Sizes sizes : kSizes) {
      Problem problem(sizes);
      const std::vector<float> terms = random_values(3 * sizes.columns, 3);
      const std::vector<float> residual = random_values(sizes.rows * sizes.columns, 4);
      problem.product.epilogue = {terms.data(), residual.data(),       sizes.columns,
                                  activation,   &terms[sizes.columns], &terms[2 * sizes.columns]};
      problem.check();
    }
  }
}

TEST(Gemm, TakesManyRowsOfFewColumns) {
  constexpr std::pair<int64_t, int64_t> kShapes[] = {{7, 1},  {7, 2},  {7, 3},  {7, 4},
                                                     {24, 1}, {37, 2}, {64, 3}, {51, 4}};
  for (const auto& [depth, columns] : kShapes) {
    Problem problem({4003, depth, columns});
    const std::vector<float> bias = random_values(columns, 3);
    problem.product.epilogue = {.bias = bias.data(), .activation = {Activation::Kind::kGelu}};
    problem.product.result_stride = columns;
    problem.check();

    const Ints dims = {depth, columns};
    const Ints strides = {columns, 1};
    PackedMatrix packed(DType::kFloat32, depth, columns);
    packed.fill(0, {problem.right.data(), DType::kFloat32, product(dims), dims, strides}, nullptr,
                Threads());
    problem.product.packed = &packed;
    problem.check();
  }
}

TEST(Gemm, TakesATransposedMatrixByAVector) {
  Problem problem({70, 900, 1});
  const std::vector<float> residual = random_values(70, 3);
  problem.product.left = {problem.left.data(), 1, 70};
  problem.product.result_stride = 1;
  problem.product.epilogue = {.residual = residual.data(), .residual_row_stride = 1};
  problem.check();
}

TEST(Gemm, AccumulatesInPlace) {
  Problem problem({20, 1200, 70});
  std::vector<float> sums = random_values(20 * 71, 5);
  problem.product.epilogue = {.residual = sums.data(), .residual_row_stride = 71};
  const std::vector<float> apart = problem.run(1);
  problem.product.result = sums.data();
  gemm(problem.product);
  for (int i = 0; i < 20 * 71; ++i) ASSERT_TRUE(i % 71 == 70 || sums[i] == apart[i]) << "at " << i;
}

TEST(Gemm, KeepsNanInItsOwnRow) {
  Problem problem({13, 10, 70});
  problem.left[10] = std::numeric_limits<float>::quiet_NaN();
  problem.product.epilogue.activation = {Activation::Kind::kClamp, 0, 6};
  const std::vector<float> result = problem.run(1);
  for (int i = 0; i < 13 * 71; ++i) ASSERT_EQ(std::isnan(result[i]), i >= 71 && i < 141) << i;
}

// Small whole numbers, whose sums are exact in any order; as unsigned types they wrap.
template <class T>
void check_general(void (*multiply)(const DenseProduct<T>&)) {
  const auto whole = [](int64_t count, unsigned seed) {
    std::vector<T> values;
    for (const float x : random_values(count, seed)) values.push_back(static_cast<int>(x * 100));
    return values;
  };
  for (const auto [rows, depth, columns] : kSizes) {
    const std::vector<T> left = whole(rows * depth, 1);
    const std::vector<T> right = whole(depth * columns, 2);
    std::vector<T> result(rows * columns, 7);
    multiply({rows, columns, depth, left.data(), right.data(), result.data()});
    for (int64_t i = 0; i < rows * columns; ++i) {
      T sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += left[i / columns * depth + k] * right[k * columns + i % columns];
      }
      ASSERT_EQ(result[i], sum) << rows << " x " << depth << " x " << columns << " at " << i;
    }
  }
}

TEST(GeneralGemm, IsExactOnWholeNumbers) {
  check_general(active<GeneralGemmKernels>().float64);
  check_general(active<GeneralGemmKernels>().uint32);
  check_general(active<GeneralGemmKernels>().uint64);
}

PackedMatrix pack_right(Problem& problem) {
  const Ints dims = {problem.product.depth, problem.product.columns};
  const Ints strides = {dims[1], 1};
  PackedMatrix packed(DType::kFloat32, dims[0], dims[1]);
  packed.fill(0, {problem.right.data(), DType::kFloat32, product(dims), dims, strides}, nullptr,
              Threads());
  return packed;
}

TEST(Gates, MultiplyAStateInTwoHalves) {
  for (const int64_t columns : {3, 64, 150, 333}) {
    constexpr int64_t kSize = 21;
    Problem problem({1, kSize, columns});
    const PackedMatrix packed = pack_right(problem);
    const auto* panels = static_cast<const float*>(packed.data());
    std::vector<float> products(columns + 1, Problem::kGap);
    const auto multiply = active<GateKernels>().multiply;
    multiply({problem.left.data(), panels, kSize, columns, 5, 13, products.data(), false}, {});
    multiply({problem.left.data(), panels, kSize, columns, 13, kSize + 5, products.data(), true},
             {});
    for (int64_t i = 0; i < columns; ++i) {
      ASSERT_NEAR(products[i], expected(problem.product, 0, i), 1e-5) << "at " << i;
    }
    EXPECT_EQ(products.back(), Problem::kGap);
  }
}

TEST(Gates, MultiplyInputsAsSideWorkWithTheBitsOfGemm) {
  const GateKernels& kernels = active<GateKernels>();
  constexpr int64_t kDepth = 21;
  for (const int64_t columns : {3, 64, 150, 333}) {
    Problem problem({kernels.stage_steps, kDepth, columns});
    const std::vector<float> bias = random_values(columns, 3);
    const PackedMatrix packed = pack_right(problem);
    problem.product.packed = &packed;
    problem.product.epilogue.bias = bias.data();
    const std::vector<float> wanted = problem.run(1);

    std::vector<int64_t> strips;
    for (int64_t at = 0; at < columns; at += kernels.strip_width) strips.push_back(at);
    const int64_t stride = std::ssize(strips) * kernels.strip_width;
    std::vector<float> results(kernels.stage_steps * stride, Problem::kGap);
    const auto* panels = static_cast<const float*>(packed.data());
    StageProduct stage{{}, panels, kDepth, columns, bias.data(), results.data(), stride};
    for (int row = 0; row < kernels.stage_steps; ++row)
      stage.rows[row] = &problem.left[row * kDepth];

    std::vector<float> products(columns);
    const StateProduct state{stage.rows[0], panels,          kDepth, columns, 0,
                             kDepth,        products.data(), false};
    kernels.multiply_inputs({&stage, strips.data(), 0, 2});
    kernels.multiply(state, {&stage, strips.data(), 2, 5});
    kernels.multiply(state, {&stage, strips.data(), 5, std::ssize(strips) * kDepth});
    for (int64_t column = 0; column < columns; ++column) {
      ASSERT_EQ(products[column] + bias[column], wanted[column]) << "at " << column;
      for (int row = 0; row < kernels.stage_steps; ++row) {
        ASSERT_EQ(results[row * stride + column], wanted[row * (columns + 1) + column]);
      }
    }
  }
}

TEST(Gates, FollowTheEquationsOfLstmAndGru) {
  constexpr int kUnits = 37;
  constexpr int kStride = 50;
  const std::vector<float> inputs = random_values(4 * kStride, 1);
  const std::vector<float> before = random_values(kUnits, 2);
  const std::vector<float> bias = random_values(kUnits, 3);
  std::vector<float> products = random_values(4 * kUnits, 4);
  std::vector<float> cell = before;
  std::vector<float> lstm(kUnits);
  std::vector<float> gru = before;
  const GateKernels& kernels = active<GateKernels>();
  kernels.lstm({kUnits, inputs.data(), kStride, products.data(), lstm.data(), cell.data()});
  kernels.gru({kUnits, inputs.data(), kStride, products.data(), gru.data(), nullptr}, bias.data());
  for (int i = 0; i < kUnits; ++i) {
    const auto sum = [&](int g) {
      return double{inputs[g * kStride + i]} + products[g * kUnits + i];
    };
    const auto gate = [&](int g) { return 1 / (1 + std::exp(-sum(g))); };
    const double next_cell = gate(2) * before[i] + gate(0) * std::tanh(sum(3));
    EXPECT_NEAR(cell[i], next_cell, 1e-6);
    EXPECT_NEAR(lstm[i], gate(1) * std::tanh(next_cell), 1e-6);
    const double reset = gate(1) * (products[2 * kUnits + i] + bias[i]);
    const double candidate = std::tanh(inputs[2 * kStride + i] + reset);
    EXPECT_NEAR(gru[i], (1 - gate(0)) * candidate + gate(0) * before[i], 1e-6);
  }
}

}  // namespace
}  // namespace azl::kernels
