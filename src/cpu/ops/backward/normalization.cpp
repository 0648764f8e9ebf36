// Batch normalisation, and the gradients of norms and activations. Sums over rows are taken in
// pieces whose size the shape alone decides, and the pieces are added in order, in doubles.
#include <algorithm>
#include <cmath>
#include <vector>

#include "base/memory.h"
#include "cpu/activation.h"
#include "cpu/ops/backward/kernels.h"
#include "kernels/backward.h"
#include "kernels/dispatch.h"
#include "ops/backward.h"
#include "ops/batch_norm.h"

namespace azl::cpu {
namespace {

using enum BatchNorm::Operand;

// A piece fits the second-level cache, and has enough rows to outweigh its sums.
constexpr int64_t kPieceElements = 16384;
constexpr int64_t kFewestPieceRows = 48;

const kernels::BackwardKernels& simd() {
  return kernels::active<kernels::BackwardKernels>();
}

// A kernel whose first result may take the place of the incoming gradient, its last operand.
template <class Body>
KernelPointer make_in_place_kernel(const KernelSetup& setup, Body body) {
  struct InPlace final : Kernel {
    InPlace(Body&& body, size_t gradient) : body(std::move(body)), gradient(gradient) {}
    void run(const KernelCall& call) const override { body(call); }
    bool may_overwrite(size_t operand) const override { return operand == gradient; }
    Body body;
    size_t gradient;
  };
  return std::make_unique<InPlace>(std::move(body), setup.node().inputs().size() - 1);
}

// A matrix with the last axis of a view as its columns, cut into pieces of rows.
struct Pieces {
  int64_t columns;
  int64_t rows;
  int64_t size;

  explicit Pieces(const TensorView& x)
      : columns(x.dim(-1)),
        rows(x.count / columns),
        size(std::max(kPieceElements / columns, kFewestPieceRows)) {}

  int64_t count() const { return ceil_div(rows, size); }
  int64_t rows_in(int64_t piece) const { return std::min(size, rows - piece * size); }
  int64_t offset(int64_t piece) const { return piece * size * columns; }
};

// Two sums for each piece and column, which start at zero.
class PieceSums {
 public:
  using Filler = FunctionRef<void(int64_t piece, float* first, float* second)>;

  PieceSums(const Pieces& pieces, const Threads& threads, Filler fill)
      : pieces_(pieces), memory_(pieces.count() * 2 * pieces.columns * sizeof(float)) {
    threads.for_each(pieces.count(), [&](int64_t piece) {
      std::fill_n(of(piece, 0), 2 * pieces.columns, 0.0F);
      fill(piece, of(piece, 0), of(piece, 1));
    });
  }

  float* of(int64_t piece, int which) const {
    return memory_.as<float>() + (2 * piece + which) * pieces_.columns;
  }

  void write_totals(int which, float* target) const {
    std::vector<double> totals(pieces_.columns);
    for (int64_t piece = 0; piece < pieces_.count(); ++piece) {
      const float* sums = of(piece, which);
      for (int64_t c = 0; c < pieces_.columns; ++c) totals[c] += sums[c];
    }
    std::copy(totals.begin(), totals.end(), target);
  }

 private:
  Pieces pieces_;
  Scratch memory_;
};

void run_channel_moments(const KernelCall& call) {
  const Pieces pieces(call.input(0));
  const int64_t channels = pieces.columns;
  const PieceSums sums(pieces, call.threads(), [&](int64_t piece, float* means, float* squares) {
    simd().moments(call.input(0).as<float>() + pieces.offset(piece), pieces.rows_in(piece),
                   channels, means, squares);
  });
  // Each piece moves the mean so far, and adds the spread between the two.
  std::vector<double> means(channels);
  std::vector<double> squares(channels);
  double seen = 0;
  for (int64_t piece = 0; piece < pieces.count(); ++piece) {
    const auto rows = static_cast<double>(pieces.rows_in(piece));
    const double share = rows / (seen + rows);
    const float* piece_means = sums.of(piece, 0);
    const float* piece_squares = sums.of(piece, 1);
    for (int64_t c = 0; c < channels; ++c) {
      const double difference = piece_means[c] - means[c];
      means[c] += difference * share;
      squares[c] += piece_squares[c] + difference * difference * seen * share;
    }
    seen += rows;
  }
  for (int64_t c = 0; c < channels; ++c) {
    call.output(0).as<float>()[c] = seen > 0 ? static_cast<float>(means[c]) : NAN;
    call.output(1).as<float>()[c] = seen > 0 ? static_cast<float>(squares[c] / seen) : NAN;
  }
}

// The operands of a BatchNorm, as the SIMD routines take them.
class Channels {
 public:
  Channels(const KernelCall& call, float epsilon, const kernels::Activation& activation)
      : pieces_(call.input(kData)), scales_(pieces_.columns), factors_(pieces_.columns) {
    for (int64_t c = 0; c < pieces_.columns; ++c) {
      scales_[c] = 1 / std::sqrt(call.input(kVariance).as<float>()[c] + epsilon);
      factors_[c] = scales_[c] * call.input(kGain).as<float>()[c];
    }
    all_ = {.x = call.input(kData).as<float>(),
            .channels = pieces_.columns,
            .mean = call.input(kMean).as<float>(),
            .factor = factors_.data(),
            .bias = call.input(kBias).as<float>(),
            .activation = activation};
  }

  const Pieces& pieces() const { return pieces_; }
  float inverse_deviation(int64_t channel) const { return scales_[channel]; }

  kernels::ChannelRows rows(int64_t piece) const {
    kernels::ChannelRows rows = all_;
    rows.x += pieces_.offset(piece);
    rows.rows = pieces_.rows_in(piece);
    return rows;
  }

 private:
  Pieces pieces_;
  std::vector<float> scales_;
  std::vector<float> factors_;
  kernels::ChannelRows all_;
};

void run_batch_norm(const Channels& channels, const KernelCall& call) {
  call.threads().for_each(channels.pieces().count(), [&](int64_t piece) {
    simd().normalize_channels(channels.rows(piece),
                              call.output().as<float>() + channels.pieces().offset(piece));
  });
}

void run_batch_norm_gradient(const Channels& channels, const KernelCall& call) {
  const Pieces& pieces = channels.pieces();
  const float* gradient = call.input(kOperandCount).as<float>();
  float* of_gain = call.output(1).as<float>();
  float* of_bias = call.output(2).as<float>();
  const PieceSums sums(pieces, call.threads(), [&](int64_t piece, float* plain, float* products) {
    simd().sum_channel_gradients(channels.rows(piece), gradient + pieces.offset(piece), plain,
                                 products);
  });
  sums.write_totals(0, of_bias);
  sums.write_totals(1, of_gain);

  std::vector<float> offsets(pieces.columns);
  std::vector<float> slopes(pieces.columns);
  const auto count = static_cast<float>(std::max<int64_t>(pieces.rows, 1));
  for (int64_t c = 0; c < pieces.columns; ++c) {
    if (pieces.rows > 0) of_gain[c] *= channels.inverse_deviation(c);
    offsets[c] = of_bias[c] / count;
    slopes[c] = of_gain[c] * channels.inverse_deviation(c) / count;
  }
  call.threads().for_each(pieces.count(), [&](int64_t piece) {
    simd().finish_channel_gradients(channels.rows(piece), gradient + pieces.offset(piece),
                                    offsets.data(), slopes.data(),
                                    call.output().as<float>() + pieces.offset(piece));
  });
}

void run_norm_gradient(const NormGradient& op, const KernelCall& call) {
  Pieces pieces(call.input(0));
  if (!op.of_factors) pieces.size = ceil_div(kPieceElements, pieces.columns);
  const auto run = [&](int64_t piece, float* of_gain, float* of_bias) {
    const int64_t offset = pieces.offset(piece);
    simd().norm_gradient({.x = call.input(0).as<float>() + offset,
                          .gain = call.has_input(1) ? call.input(1).as<float>() : nullptr,
                          .gradient = call.input(2).as<float>() + offset,
                          .of_x = call.output().as<float>() + offset,
                          .of_gain = of_gain,
                          .of_bias = of_bias,
                          .rows = pieces.rows_in(piece),
                          .size = pieces.columns,
                          .epsilon = static_cast<float>(op.norm.epsilon),
                          .centre = op.norm.centre});
  };
  if (!op.of_factors) {
    call.threads().for_each(pieces.count(), [&](int64_t piece) { run(piece, nullptr, nullptr); });
    return;
  }
  const PieceSums sums(pieces, call.threads(), run);
  sums.write_totals(0, call.output(1).as<float>());
  sums.write_totals(1, call.output(2).as<float>());
}

kernels::Activation kernel_form(const std::optional<Elementwise>& function) {
  return function ? activation_of(*function).value_or(kernels::Activation())
                  : kernels::Activation();
}

}  // namespace

KernelPointer make_channel_moments(KernelSetup& /*setup*/) {
  return make_kernel([](const KernelCall& call) { run_channel_moments(call); });
}

KernelPointer make_batch_norm(KernelSetup& setup) {
  const auto& op = setup.op<BatchNorm>();
  return make_kernel([epsilon = static_cast<float>(op.epsilon),
                      activation = kernel_form(op.activation)](const KernelCall& call) {
    run_batch_norm(Channels(call, epsilon, activation), call);
  });
}

KernelPointer make_batch_norm_gradient(KernelSetup& setup) {
  const BatchNorm& op = setup.op<BatchNormGradient>().norm;
  return make_in_place_kernel(setup,
                              [epsilon = static_cast<float>(op.epsilon),
                               activation = kernel_form(op.activation)](const KernelCall& call) {
                                run_batch_norm_gradient(Channels(call, epsilon, activation), call);
                              });
}

KernelPointer make_norm_gradient(KernelSetup& setup) {
  return make_in_place_kernel(setup, [op = setup.op<NormGradient>()](const KernelCall& call) {
    run_norm_gradient(op, call);
  });
}

KernelPointer make_activation_gradient(KernelSetup& setup) {
  const kernels::Activation activation = kernel_form(setup.op<ActivationGradient>().function);
  return make_in_place_kernel(setup, [activation](const KernelCall& call) {
    call.threads().for_ranges(call.output().count, kPieceElements, [&](int64_t begin, int64_t end) {
      simd().activation_gradient(activation, call.input(0).as<float>() + begin,
                                 call.input(1).as<float>() + begin,
                                 call.output().as<float>() + begin, end - begin);
    });
  });
}

}  // namespace azl::cpu
