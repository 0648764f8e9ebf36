// The gradient of attention. The weights are not kept from the forward pass: a task, which is one
// head of keys, computes them again for a block of queries at a time, over the keys that the block
// can see. So memory grows with the length of the sequence, not with its square.
#include <algorithm>
#include <cmath>

#include "base/memory.h"
#include "cpu/ops/backward/kernels.h"
#include "kernels/backward.h"
#include "kernels/dispatch.h"
#include "kernels/gemm.h"
#include "kernels/normalize.h"
#include "ops/backward.h"

namespace azl::cpu {
namespace {

using enum Attention::Operand;
using kernels::Matrix;

constexpr int64_t kBlockQueries = 96;

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// Where an element of a [batch, head, row, column] view lies, if axes of size 1 repeat.
int64_t offset_of(const TensorView& view, const std::array<int64_t, 4>& index) {
  int64_t offset = 0;
  for (int axis = 0; axis < 4; ++axis) {
    if (view.dim(axis) != 1) offset += index[axis] * view.stride(axis);
  }
  return offset;
}

// result = left * right, or that plus what it holds.
void multiply(Matrix left, Matrix right, const std::array<int64_t, 3>& rows_depth_columns,
              float* result, int64_t stride, bool accumulate = false) {
  const auto [rows, depth, columns] = rows_depth_columns;
  kernels::gemm(
      {.rows = rows,
       .columns = columns,
       .depth = depth,
       .left = left,
       .right = right,
       .result = result,
       .result_stride = stride,
       .epilogue = {.residual = accumulate ? result : nullptr, .residual_row_stride = stride}});
}

// One head of queries in one entry of the batch.
class Head {
 public:
  Head(const Attention& op, const KernelCall& call, int64_t batch, int64_t head, int64_t key_head)
      : op_(&op),
        call_(&call),
        batch_(batch),
        head_(head),
        key_head_(key_head),
        scale_(*call.input(kScale).as<float>()) {}

  // Writes the gradient of these queries, and adds to those of the keys and values.
  void run_block(Range queries) const {
    const Range keys = {visible_to(queries.begin).begin, visible_to(queries.end - 1).end};
    const int64_t rows = queries.size();
    const int64_t width = keys.size();
    const int64_t key_size = call_->input(kKey).dim(3);
    const int64_t value_size = call_->input(kValue).dim(3);
    const Scratch memory(3 * rows * width * sizeof(float));
    float* scores = memory.as<float>();
    float* weights = scores + rows * width;
    float* of_scores = weights + rows * width;

    const Matrix q = operand(kQuery, head_, queries.begin);
    const Matrix k = operand(kKey, key_head_, keys.begin);
    const Matrix v = operand(kValue, key_head_, keys.begin);
    const Matrix gradient = incoming(queries.begin);
    multiply(q, k.transposed(), {rows, key_size, width}, scores, width);
    multiply(gradient, v.transposed(), {rows, value_size, width}, of_scores, width);
    for (int64_t row = 0; row < rows && width > 0; ++row) {
      const int64_t at = row * width;
      mask(queries.begin + row, keys, scores + at);
      weigh(scores + at, weights + at, width);
      kernels::active<kernels::BackwardKernels>().softmax_gradient(weights + at, of_scores + at,
                                                                   width, scale_);
      stop_at_masks(queries.begin + row, keys, scores + at, of_scores + at);
    }
    multiply({of_scores, width}, k, {rows, width, key_size}, result(0, head_, queries.begin),
             result_stride(0));
    multiply({of_scores, 1, width}, q, {width, rows, key_size}, result(1, key_head_, keys.begin),
             result_stride(1), true);
    multiply({weights, 1, width}, gradient, {width, rows, value_size},
             result(2, key_head_, keys.begin), result_stride(2), true);
  }

 private:
  Matrix operand(size_t i, int64_t head, int64_t row) const {
    const TensorView& view = call_->input(i);
    const int64_t offset = view.count > 0 ? offset_of(view, {batch_, head, row, 0}) : 0;
    return {view.as<float>() + offset, view.stride(2), view.stride(3)};
  }

  Matrix incoming(int64_t row) const {
    const TensorView& view = call_->input(call_->input_count() - 1);
    const int64_t offset = view.count > 0 ? offset_of(view, {batch_, row, head_, 0}) : 0;
    return {view.as<float>() + offset, view.stride(1), view.stride(3)};
  }

  float* result(size_t i, int64_t head, int64_t row) const {
    const TensorView& view = call_->output(i);
    return view.as<float>() + ((batch_ * view.dim(1) + row) * view.dim(2) + head) * view.dim(3);
  }

  int64_t result_stride(size_t i) const {
    return call_->output(i).dim(2) * call_->output(i).dim(3);
  }

  int64_t for_batch(size_t i, int64_t fallback) const {
    if (!call_->has_input(i)) return fallback;
    return std::clamp(call_->input(i).as<int64_t>()[batch_], -kMostSize, kMostSize);
  }

  // Both ends grow with the query.
  Range visible_to(int64_t query) const {
    const int64_t keys = call_->input(kKey).dim(2);
    const int64_t used = std::clamp<int64_t>(for_batch(kKeyCounts, keys), 0, keys);
    const int64_t position = for_batch(kPositions, 0) + query;
    const int64_t begin = op_->before < 0 ? 0 : position - std::min(op_->before, kMostSize);
    const int64_t end = op_->after < 0 ? used : position + std::min(op_->after, kMostSize) + 1;
    return {std::clamp<int64_t>(begin, 0, used), std::clamp<int64_t>(end, 0, used)};
  }

  // Calls `body(j, element)` for each key of one query's row in mask `i`.
  template <class T, class Body>
  void for_mask(size_t i, int64_t query, Range keys, const Body& body) const {
    const TensorView& view = call_->input(kFirstMask + i);
    const T* row = view.as<T>() + offset_of(view, {batch_, head_, query, keys.begin});
    const int64_t stride = view.dim(3) == 1 ? 0 : view.stride(3);
    for (int64_t j = 0; j < keys.size(); ++j) body(j, row[j * stride]);
  }

  void mask(int64_t query, Range keys, float* scores) const {
    const float scale = scale_;
    std::transform(scores, scores + keys.size(), scores, [=](float x) { return x * scale; });
    for (size_t i = 0; i < op_->fills.size(); ++i) {
      if (const std::optional<float> fill(op_->fills[i]); fill) {
        for_mask<uint8_t>(i, query, keys, [=](int64_t j, uint8_t is_kept) {
          scores[j] = is_kept != 0 ? scores[j] : *fill;
        });
      } else {
        for_mask<float>(i, query, keys, [=](int64_t j, float bias) { scores[j] += bias; });
      }
    }
    if (const std::optional<float> floor(op_->floor); floor) {
      for (int64_t j = 0; j < keys.size(); ++j) scores[j] = std::max(scores[j], *floor);
    }
    const Range visible = visible_to(query);
    std::fill(scores, scores + (visible.begin - keys.begin), -INFINITY);
    std::fill(scores + (visible.end - keys.begin), scores + keys.size(), -INFINITY);
  }

  void weigh(const float* scores, float* weights, int64_t size) const {
    kernels::active<kernels::NormalizeKernels>().softmax_rows(scores, weights, 1, size, false);
    if (!std::isnan(weights[0]) || op_->undefined_rows == UndefinedRows::kNan) return;
    if (op_->undefined_rows == UndefinedRows::kZero ||
        std::all_of(scores, scores + size, [](float x) { return x == -INFINITY; })) {
      std::fill_n(weights, size, 0.0F);
    }
  }

  // A score that was replaced passes nothing on, even where it has a weight.
  void stop_at_masks(int64_t query, Range keys, const float* scores, float* of_scores) const {
    for (size_t i = 0; i < op_->fills.size(); ++i) {
      if (!op_->fills[i]) continue;
      for_mask<uint8_t>(i, query, keys, [=](int64_t j, uint8_t is_kept) {
        of_scores[j] = is_kept != 0 ? of_scores[j] : 0;
      });
    }
    if (const std::optional<float> floor(op_->floor); floor) {
      for (int64_t j = 0; j < keys.size(); ++j) {
        if (scores[j] <= *floor) of_scores[j] = 0;
      }
    }
  }

  const Attention* op_;
  const KernelCall* call_;
  int64_t batch_;
  int64_t head_;
  int64_t key_head_;
  float scale_;
};

// Clears one head of a [batch, position, head, size] result.
void clear_head(const TensorView& result, int64_t batch, int64_t head) {
  for (int64_t row = 0; row < result.dim(1); ++row) {
    const int64_t index = (batch * result.dim(1) + row) * result.dim(2) + head;
    std::fill_n(result.as<float>() + index * result.dim(3), result.dim(3), 0.0F);
  }
}

void run_attention_gradient(const Attention& op, const KernelCall& call) {
  const TensorView& q = call.input(kQuery);
  const int64_t key_heads = call.input(kKey).dim(1);
  call.threads().for_each(q.dim(0) * key_heads, [&](int64_t task) {
    const int64_t batch = task / key_heads;
    const int64_t key_head = task % key_heads;
    const int64_t group = q.dim(1) / key_heads;
    clear_head(call.output(1), batch, key_head);
    clear_head(call.output(2), batch, key_head);
    for (int64_t member = 0; member < group; ++member) {
      const Head head(op, call, batch, key_head * group + member, key_head);
      for (int64_t first = 0; first < q.dim(2); first += kBlockQueries) {
        head.run_block({first, std::min(first + kBlockQueries, q.dim(2))});
      }
    }
  });
}

}  // namespace

KernelPointer make_attention_gradient(KernelSetup& setup) {
  return make_kernel([op = setup.op<AttentionGradient>().attention](const KernelCall& call) {
    run_attention_gradient(op, call);
  });
}

}  // namespace azl::cpu
