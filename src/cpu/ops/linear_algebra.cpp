#include "cpu/ops/linear_algebra.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "cpu/copy.h"
#include "cpu/packing.h"
#include "kernels/dispatch.h"
#include "kernels/general_gemm.h"

namespace azl::cpu {
namespace {

constexpr int64_t kTaskWork = 20'000;

// The positions in `groups`, those of one group together.
Ints sorted_by_group(const TensorView& groups, int64_t group_count) {
  const int64_t* group = groups.as<const int64_t>();
  for (const int64_t index : IntSpan(group, groups.count)) {
    if (index < 0 || index >= group_count) {
      fail("the group index {} is out of range: there are {} groups", index, group_count);
    }
  }
  Ints order(groups.count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return group[a] < group[b]; });
  return order;
}

// Gathers the rows of each group, so that its weights are read once.
class GroupedMatMulKernel final : public Kernel {
 public:
  explicit GroupedMatMulKernel(KernelSetup& setup) {
    const Value weights = setup.node().input(1);
    if (weights.is_constant() && kernels::PackedMatrix::can_hold(weights.dtype()) &&
        !weights.type().count().is(0)) {
      packed_ = pack_each(setup, 1);
    }
  }

  void run(const KernelCall& call) const override {
    const DenseInput rows(call.input(0), DType::kFloat32, call.threads());
    const DenseOutput result(call.output(), DType::kFloat32);
    const int64_t* group = call.input(2).as<const int64_t>();
    const Ints order = sorted_by_group(call.input(2), call.input(1).dim(0));
    for (auto begin = order.begin(); begin != order.end();) {
      const auto end =
          std::find_if(begin, order.end(), [&](int64_t at) { return group[at] != group[*begin]; });
      multiply(call, group[*begin], IntSpan(begin, end), rows.as<float>(), result.as<float>());
      begin = end;
    }
    result.commit();
  }

 private:
  void multiply(const KernelCall& call, int64_t group, IntSpan positions, const float* rows,
                float* result) const {
    const int64_t count = std::ssize(positions);
    const int64_t depth = call.input(0).dim(1);
    const int64_t columns = call.output().dim(2);
    const Scratch buffer(byte_size(DType::kFloat32, checked_multiply(count, depth + columns)));
    float* gathered = buffer.as<float>();
    kernels::Gemm product{.rows = count,
                          .columns = columns,
                          .depth = depth,
                          .left = {gathered, depth},
                          .result = gathered + count * depth,
                          .result_stride = columns};
    std::optional<DenseInput> widened;
    if (!packed_.empty()) {
      product.packed = &packed_[group];
    } else if (const TensorView weights = matrix_at(call.input(1), group);
               weights.dtype == DType::kFloat32) {
      product.right = matrix_of(weights);
    } else {
      product.right = {widened.emplace(weights, DType::kFloat32, call.threads()).as<float>(),
                       columns};
    }
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(rows + positions[i] / call.output().dim(1) * depth, depth, gathered + i * depth);
    }
    kernels::gemm(product, call.threads());
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(product.result + i * columns, columns, result + positions[i] * columns);
    }
  }

  std::vector<kernels::PackedMatrix> packed_;
};

// Gaussian elimination with partial pivoting, in place. The exponent of the product of the pivots
// is kept apart, so that only a determinant that is itself out of range overflows.
double determinant(double* matrix, int64_t size) {
  if (std::any_of(matrix, matrix + size * size, [](double x) { return std::isnan(x); })) return NAN;
  const auto add_multiple = kernels::active<kernels::GeneralGemmKernels>().add_multiple;
  double mantissa = 1;
  int64_t exponent = 0;
  for (int64_t k = 0; k < size; ++k) {
    double* top = matrix + k * size;
    double* pivot = top;
    for (double* row = top + size; row < matrix + size * size; row += size) {
      if (std::abs(row[k]) > std::abs(pivot[k])) pivot = row;
    }
    if (pivot[k] == 0) return 0;
    if (pivot != top) {
      std::swap_ranges(top, top + size, pivot);
      mantissa = -mantissa;
    }
    int shift = 0;
    mantissa = std::frexp(mantissa * top[k], &shift);
    exponent += shift;
    for (double* row = top + size; row < matrix + size * size; row += size) {
      add_multiple(-row[k] / top[k], top + k + 1, row + k + 1, size - k - 1);
    }
  }
  return std::ldexp(mantissa, static_cast<int>(std::clamp<int64_t>(exponent, -4096, 4096)));
}

}  // namespace

KernelPointer make_grouped_matmul(KernelSetup& setup) {
  return std::make_unique<GroupedMatMulKernel>(setup);
}

KernelPointer make_determinant(KernelSetup& /*setup*/) {
  return make_kernel([](const KernelCall& call) {
    const DenseInput matrices(call.input(0), DType::kFloat64, call.threads());
    const DenseOutput result(call.output(), DType::kFloat64);
    const int64_t size = call.input(0).dim(-1);
    const int64_t area = size * size;
    const int64_t grain = kTaskWork / (area + 1) / (size + 1);
    call.threads().for_ranges(call.output().count, grain, [&](int64_t begin, int64_t end) {
      const Scratch copy(area * sizeof(double));
      for (int64_t i = begin; i < end; ++i) {
        std::copy_n(matrices.as<double>() + i * area, area, copy.as<double>());
        result.as<double>()[i] = determinant(copy.as<double>(), size);
      }
    });
    result.commit();
  });
}

}  // namespace azl::cpu
