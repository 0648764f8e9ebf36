// The loop over the steps of a recurrent layer. Directions and parts of the batch are independent,
// so threads take them whole, and never wait for each other between steps. Where there is only one
// part, a large enough product of a step is split instead.
#include "ops/recurrent.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "cpu/copy.h"
#include "cpu/kernel_table.h"
#include "cpu/ops/recurrent_cell.h"
#include "cpu/packing.h"
#include "kernels/dispatch.h"
#include "kernels/general_gemm.h"

namespace azl::cpu {
namespace {

using kernels::PackedMatrix;

// Weights that are not constant are packed for a run with more rows of state than this in all.
constexpr int64_t kMostRowsUnpacked = 3;

// Fewer rows than this reread the weights too often to be worth a thread.
constexpr int64_t kLeastPartRows = 4;

// In multiply-adds.
constexpr double kLeastParallelWork = 200'000;

// The columns of the weights are multiplied in groups: one, or for a GRU that resets its state
// before the product, the two gates and then the candidate.
struct ColumnGroups {
  int count;
  std::array<int64_t, 3> bounds;

  ColumnGroups(const Recurrence& op, int64_t size) : count(1), bounds{0, op.gate_count() * size} {
    if (op.cell != Recurrence::Cell::kGru || op.linear_before_reset) return;
    count = 2;
    bounds = {0, 2 * size, 3 * size};
  }

  int64_t width(int group) const { return bounds[group + 1] - bounds[group]; }
};

// Calls `body(view)` with the columns of each group of each direction, in that order.
void for_each_group(const TensorView& weights, const ColumnGroups& groups,
                    FunctionRef<void(const TensorView&)> body) {
  for (int64_t direction = 0; direction < weights.dim(0); ++direction) {
    for (int group = 0; group < groups.count; ++group) {
      TensorView part = matrix_at(weights, direction);
      const std::array dims = {part.dim(0), groups.width(group)};
      part.data =
          part.as<std::byte>() + groups.bounds[group] * part.stride(1) * byte_size(part.dtype);
      part.dims = dims;
      part.count = product(dims);
      body(part);
    }
  }
}

// The float32 weights of every group, one after another in one tensor.
class PackedWeights {
 public:
  PackedWeights() = default;

  PackedWeights(const Tensor& panels, const Recurrence& op, int64_t size) : panels_(panels) {
    const ColumnGroups groups(op, size);
    int64_t offset = 0;
    for (int i = 0; i < op.direction_count() * groups.count; ++i) {
      matrices_.emplace_back(panels, size, groups.width(i % groups.count), offset);
      offset += PackedMatrix::size(size, groups.width(i % groups.count));
    }
  }

  static PackedWeights pack(const Recurrence& op, const TensorView& weights, const Storage* storage,
                            const Threads& threads) {
    const int64_t size = weights.dim(1);
    const ColumnGroups groups(op, size);
    int64_t count = 0;
    for_each_group(weights, groups, [&](const TensorView& part) {
      count = checked_add(count, PackedMatrix::size(size, part.dim(1)));
    });
    PackedWeights packed(Tensor(DType::kFloat32, {count}), op, size);
    auto matrix = packed.matrices_.begin();
    for_each_group(weights, groups,
                   [&](const TensorView& part) { (matrix++)->fill(0, part, storage, threads); });
    return packed;
  }

  const Tensor& panels() const { return panels_; }
  const PackedMatrix* matrices() const { return matrices_.empty() ? nullptr : matrices_.data(); }

 private:
  Tensor panels_;
  std::vector<PackedMatrix> matrices_;
};

// One run of a layer. `packed` or `dense` has the weights of each group; else they are read in
// place.
template <class T>
struct LayerRun {
  const Recurrence& op;
  const KernelCall& call;
  const PackedMatrix* packed = nullptr;
  const Tensor* dense = nullptr;

  const int64_t steps = call.output(0).dim(0);
  const int64_t batch = call.output(0).dim(2);
  const int64_t size = call.output(0).dim(3);
  const int64_t gates = op.gate_count() * size;
  const ColumnGroups groups = {op, size};

  // Null for an omitted operand.
  const T* operand(Recurrence::Operand i, int64_t offset) const {
    return call.has_input(i) ? call.input(i).template as<const T>() + offset : nullptr;
  }

  int64_t length(int64_t sequence) const {
    if (!call.has_input(Recurrence::kLengths)) return steps;
    return call.input(Recurrence::kLengths).template as<const int32_t>()[sequence];
  }

  void multiply(int direction, int group, const T* states, int64_t rows, T* products) const {
    const int index = direction * groups.count + group;
    const int64_t columns = groups.width(group);
    T* target = products + groups.bounds[group];
    if constexpr (std::is_same_v<T, float>) {
      kernels::Gemm product{rows, columns, size, {states, size}, {}, nullptr, target, gates};
      if (packed != nullptr) {
        product.packed = packed + index;
      } else {
        product.right = matrix_of(matrix_at(call.input(Recurrence::kWeights), direction));
        product.right.data = product.right.at(0, groups.bounds[group]);
      }
      kernels::gemm(product, call.threads());
    } else {
      const Scratch sums(rows * columns * sizeof(T));
      kernels::active<kernels::GeneralGemmKernels>().float64(
          {rows, columns, size, states, static_cast<const T*>(dense[index].data()), sums.as<T>()});
      for (int64_t row = 0; row < rows; ++row) {
        std::copy_n(sums.as<T>() + row * columns, columns, target + row * gates);
      }
    }
  }

  // The last states are outputs, and serve as the running ones.
  T* start_state(size_t output, Recurrence::Operand initial, int direction, int64_t first,
                 int64_t rows) const {
    const int64_t offset = (direction * batch + first) * size;
    T* states = call.output(output).template as<T>() + offset;
    for (int64_t row = 0; row < rows; ++row) {
      const bool is_empty = call.has_input(Recurrence::kLengths) && length(first + row) == 0;
      if (call.has_input(initial) && !is_empty) {
        std::copy_n(operand(initial, offset + row * size), size, states + row * size);
      } else {
        std::fill_n(states + row * size, size, T{0});
      }
    }
    return states;
  }

  // The sequences from `first` on, in one direction.
  void run_part(int direction, int64_t first, int64_t rows) const {
    const RecurrentCell<T> cell(op, direction, size,
                                operand(Recurrence::kPeepholes, direction * 3 * size),
                                operand(Recurrence::kResetBias, direction * size));
    T* states = start_state(1, Recurrence::kInitialState, direction, first, rows);
    T* cells = op.cell == Recurrence::Cell::kLstm
                   ? start_state(2, Recurrence::kInitialCell, direction, first, rows)
                   : states;
    const Scratch buffer(rows * (gates + size) * sizeof(T));
    T* products = buffer.as<T>();
    T* reset_states = products + rows * gates;
    const int directions = op.direction_count();
    const bool is_reverse = direction == 1 || op.direction == Recurrence::Direction::kReverse;

    for (int64_t count = 0; count < steps; ++count) {
      const int64_t step = is_reverse ? steps - 1 - count : count;
      const auto inputs = [&](int64_t row) {
        const int64_t index = (step * batch + first + row) * directions + direction;
        return operand(Recurrence::kGateInputs, index * gates);
      };
      multiply(direction, 0, states, rows, products);
      if (groups.count == 2) {
        for (int64_t row = 0; row < rows; ++row) {
          cell.reset(inputs(row), products + row * gates, states + row * size,
                     reset_states + row * size);
        }
        multiply(direction, 1, reset_states, rows, products);
      }
      T* output = call.output(0).template as<T>() +
                  ((step * directions + direction) * batch + first) * size;
      for (int64_t row = 0; row < rows; ++row, output += size) {
        if (step < length(first + row)) {
          cell.step(inputs(row), products + row * gates, states + row * size, cells + row * size);
          std::copy_n(states + row * size, size, output);
        } else {
          std::fill_n(output, size, T{0});
        }
      }
    }
  }

  void run() const {
    for (int64_t sequence = 0; sequence < batch; ++sequence) {
      if (length(sequence) < 0 || length(sequence) > steps) {
        fail("sequence_lens has {}, but there are {} steps", length(sequence), steps);
      }
    }
    const int directions = op.direction_count();
    const double work = static_cast<double>(call.output(0).count) * static_cast<double>(gates);
    const Threads threads = work < kLeastParallelWork ? Threads() : call.threads();
    const int64_t parts = std::max<int64_t>(
        std::min<int64_t>(batch / kLeastPartRows, threads.count() / directions), 1);
    threads.for_each(directions * parts, [&](int64_t task) {
      const int64_t part = task % parts;
      const int64_t first = batch * part / parts;
      run_part(static_cast<int>(task / parts), first, batch * (part + 1) / parts - first);
    });
  }
};

KernelPointer make_float32_recurrence(KernelSetup& setup) {
  const Recurrence& op = setup.op<Recurrence>();
  const Value weights = setup.node().input(Recurrence::kWeights);
  PackedWeights constant;
  if (weights.is_constant()) {
    const int64_t size = weights.dim(1).value();
    const std::string format =
        formatted("{} groups of {}", ColumnGroups(op, size).count, PackedMatrix::format());
    const Tensor panels = setup.pack({Recurrence::kWeights}, format, [&] {
      const ConstantOperand source = setup.constant(Recurrence::kWeights);
      return PackedWeights::pack(op, source.view(), source.base.storage().get(), setup.threads())
          .panels();
    });
    constant = PackedWeights(panels, op, size);
  }
  return make_kernel([op, constant](const KernelCall& call) {
    const int64_t rows = call.output(0).dim(0) * call.output(0).dim(2);
    if (constant.matrices() != nullptr || rows <= kMostRowsUnpacked) {
      return LayerRun<float>{op, call, constant.matrices()}.run();
    }
    const PackedWeights packed =
        PackedWeights::pack(op, call.input(Recurrence::kWeights), nullptr, call.threads());
    LayerRun<float>{op, call, packed.matrices()}.run();
  });
}

KernelPointer make_recurrence(KernelSetup& setup) {
  if (setup.node().output().dtype() == DType::kFloat32) return make_float32_recurrence(setup);
  return make_kernel([op = setup.op<Recurrence>()](const KernelCall& call) {
    const TensorView& weights = call.input(Recurrence::kWeights);
    std::vector<Tensor> dense;
    for_each_group(weights, {op, weights.dim(1)}, [&](const TensorView& part) {
      const Tensor& copy = dense.emplace_back(part.dtype, Ints(part.dims.begin(), part.dims.end()));
      const Ints strides = dense_strides(part.dims);
      copy_elements(part, {copy.data(), part.dtype, part.count, part.dims, strides},
                    call.threads());
    });
    LayerRun<double>{op, call, nullptr, dense.data()}.run();
  });
}

}  // namespace

void add_recurrent_kernels(KernelTable& table) {
  table.push_back({kOpId<Recurrence>, make_recurrence, 1U << Recurrence::kWeights});
}

}  // namespace azl::cpu
