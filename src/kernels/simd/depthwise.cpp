// Depthwise convolution. A tile is seven or eight neighbouring pixels of a row by one vector of
// channels. For the usual filters a whole row of taps is held in registers, and each input is
// loaded once for all the pixels that it reaches. Other filters go one tap at a time.
//
// Groups narrower than a vector, as in ResNeXt, are a sum of such convolutions: one for each member
// of a group, whose input is first copied to all the group's lanes.
//
// The last tile of a row, and the last vector of a pixel, overlap the ones before them instead of
// being short; the shared results are simply computed twice.
#include <algorithm>

#include "base/memory.h"
#include "kernels/convolution/routines.h"
#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

constexpr int64_t kTaskMultiplications = 1 << 16;

// Taps that are held in registers together, and the inputs that they pass over.
struct Sweep {
  int64_t input_offset;  // May lie outside the image, where the first inputs are padding.
  const float* weights;  // [taps][members][channels]
  uint32_t present;      // A bit for each input that is not padding.
};

struct Strip {
  const float* input;
  int64_t input_step;
  std::span<const Sweep> sweeps;
  int64_t channels;
  int64_t members;  // The channels of a group.
  float* output;
  int64_t output_stride;
  int64_t pixels;
  Epilogue epilogue;
};

enum class Channels : uint8_t { kIndependent, kFewerThanLanes, kGrouped };

template <Channels kChannels>
HWY_INLINE Floats read_channels(const float* source, int64_t channels) {
  return kChannels == Channels::kFewerThanLanes ? load_partial(source, channels) : load(source);
}

template <int kPixels, int kTaps, int kStride, Channels kChannels>
HWY_INLINE void add_sweep(Tile<kPixels, 1>& tile, const Strip& strip, const Sweep& sweep,
                          int64_t channel, int member) {
  Floats weights[kTaps];
  AZL_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
    const int64_t row = kChannels == Channels::kGrouped ? tap * strip.members + member : tap;
    weights[tap] =
        read_channels<kChannels>(sweep.weights + row * strip.channels + channel, strip.channels);
  }
  const Int32Tag tag;
  const Int32s group_start =
      hn::And(hn::Iota(tag, 0), hn::Set(tag, static_cast<int>(-strip.members)));
  const auto member_lanes =
      hn::IndicesFromVec(FloatTag(), hn::Add(group_start, hn::Set(tag, member)));
  int64_t offset = sweep.input_offset + channel;
  AZL_UNROLL for (int i = 0; i < (kPixels - 1) * kStride + kTaps; ++i) {
    if (HWY_LIKELY((sweep.present >> i & 1) != 0)) {
      Floats x = read_channels<kChannels>(strip.input + offset, strip.channels);
      if (kChannels == Channels::kGrouped) x = hn::TableLookupLanes(x, member_lanes);
      AZL_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int tap = i - pixel * kStride;
        if (tap < 0 || tap >= kTaps) continue;
        tile.sums[pixel][0] = hn::MulAdd(x, weights[tap], tile.sums[pixel][0]);
      }
    }
    offset += strip.input_step;
  }
}

template <int kPixels, int kTaps, int kStride, Channels kChannels>
void convolve_strip(const Strip& shared) {
  const Strip strip = shared;  // A copy that no store can alias.
  const int64_t columns = kChannels == Channels::kFewerThanLanes ? strip.channels : kLanes;
  const int64_t members = kChannels == Channels::kGrouped ? strip.members : 1;
  for (int64_t next = 0; next < strip.channels; next += kLanes) {
    const int64_t channel = std::min(next, strip.channels - columns);
    Tile<kPixels, 1> tile;
    tile.clear();
    for (const Sweep& sweep : strip.sweeps) {
      for (int member = 0; member < members; ++member) {
        add_sweep<kPixels, kTaps, kStride, kChannels>(tile, strip, sweep, channel, member);
      }
    }
    tile.finish(strip.epilogue.at(0, channel), strip.output + channel, strip.output_stride, columns,
                strip.pixels);
  }
}

struct Method {
  void (*convolve)(const Strip&);
  int64_t pixels;
  int64_t taps;     // In a sweep.
  int64_t inputs;   // That a sweep passes over.
  int64_t spacing;  // Of those inputs, in pixels.
};

template <int kPixels, int kTaps, int kStride, Channels kChannels = Channels::kIndependent>
Method by_rows() {
  return {convolve_strip<kPixels, kTaps, kStride, kChannels>, kPixels, kTaps,
          (kPixels - 1) * kStride + kTaps, 1};
}

template <int kPixels, Channels kChannels>
Method by_taps(const FilterAxis& axis) {
  return {convolve_strip<kPixels, 1, 1, kChannels>, kPixels, 1, kPixels, axis.stride};
}

template <int kPixels>
Method method_for(const FilterShape& shape) {
  const FilterAxis& axis = shape.axes[2];
  if constexpr (kLanes > 1) {
    if (shape.inputs > 1 && axis == FilterAxis{3, 1})
      return by_rows<kPixels, 3, 1, Channels::kGrouped>();
    if (shape.inputs > 1) return by_taps<kPixels, Channels::kGrouped>(axis);
    if (shape.groups < kLanes) return by_taps<8, Channels::kFewerThanLanes>(axis);
    if (axis == FilterAxis{3, 1}) return by_rows<kPixels, 3, 1>();
    if (axis == FilterAxis{3, 2}) return by_rows<kPixels, 3, 2>();
    if (axis == FilterAxis{5, 1}) return by_rows<kPixels, 5, 1>();
    if (axis == FilterAxis{5, 2}) return by_rows<kPixels, 5, 2>();
    if (axis == FilterAxis{7, 1}) return by_rows<kPixels, 7, 1>();
  }
  return by_taps<kPixels, Channels::kIndependent>(axis);
}

Method choose_method(const FilterShape& shape, int64_t width) {
  return round_up(width, 7) < round_up(width, 8) ? method_for<7>(shape) : method_for<8>(shape);
}

class Depthwise {
 public:
  Depthwise(const FilterShape& shape, const float* weights, const ConvProblem& problem)
      : shape_(shape),
        weights_(weights),
        tap_weights_(shape.groups * shape.inputs * shape.outputs),
        problem_(problem),
        width_(problem.to.axes[2].size),
        method_(choose_method(shape, width_)),
        strips_in_row_(ceil_div(width_, method_.pixels)) {}

  void run(const Threads& threads) const {
    const int64_t rows = problem_.to.pixels() / width_;
    const int64_t grain = kTaskMultiplications / (method_.pixels * tap_weights_ * shape_.taps());
    // A row's last strip writes over part of the one before, so one thread takes both.
    const int64_t units_in_row = std::max<int64_t>(strips_in_row_ - 1, 1);
    threads.for_ranges(rows * units_in_row, grain, [&](int64_t begin, int64_t end) HWY_ATTR {
      const Scratch sweeps(shape_.taps() * sizeof(Sweep));
      for (int64_t row = begin / units_in_row; row * units_in_row < end; ++row) {
        const int64_t first = std::max<int64_t>(begin - row * units_in_row, 0);
        const int64_t last = end - row * units_in_row;
        run_row(row, first, last < units_in_row ? last : strips_in_row_, sweeps.as<Sweep>());
      }
    });
  }

 private:
  int64_t corner(int axis, int64_t output) const {
    return output * shape_.axes[axis].stride - problem_.padding[axis];
  }

  // Leaves out the sweeps that meet nothing but padding.
  Sweep* list_sweeps(int64_t z, int64_t y, int64_t x, Sweep* sweep) const {
    const auto& [planes, rows, columns] = problem_.from.axes;
    const auto& filter = shape_.axes;
    for (int64_t kx = 0; kx < filter[2].size; kx += method_.taps) {
      const int64_t column = corner(2, x) + kx * filter[2].dilation;
      const uint32_t present =
          present_inputs(column, method_.spacing, method_.inputs, columns.size);
      for (int64_t kz = 0; kz < filter[0].size && present != 0; ++kz) {
        const int64_t plane = corner(0, z) + kz * filter[0].dilation;
        if (plane < 0 || plane >= planes.size) continue;
        for (int64_t ky = 0; ky < filter[1].size; ++ky) {
          const int64_t row = corner(1, y) + ky * filter[1].dilation;
          if (row < 0 || row >= rows.size) continue;
          const int64_t tap = (kz * filter[1].size + ky) * filter[2].size + kx;
          *sweep++ = {plane * planes.stride + row * rows.stride + column * columns.stride,
                      weights_ + tap * tap_weights_, present};
        }
      }
    }
    return sweep;
  }

  void run_row(int64_t row, int64_t begin, int64_t end, Sweep* sweeps) const {
    const auto& [planes, rows, columns] = problem_.to.axes;
    const int64_t y = row % rows.size;
    const int64_t z = row / rows.size % planes.size;
    const int64_t image = row / rows.size / planes.size;
    const int64_t row_offset =
        image * problem_.to.batch.stride + z * planes.stride + y * rows.stride;
    Strip strip{.input = problem_.input + image * problem_.from.batch.stride,
                .input_step = method_.spacing * problem_.from.axes[2].stride,
                .channels = shape_.groups * shape_.inputs,
                .members = shape_.inputs,
                .output_stride = columns.stride,
                .pixels = std::min(method_.pixels, width_),
                .epilogue = problem_.epilogue};
    strip.epilogue.residual_row_stride = columns.stride;
    for (int64_t index = begin; index < end; ++index) {
      const int64_t x = std::min(index * method_.pixels, width_ - strip.pixels);
      const int64_t offset = row_offset + x * columns.stride;
      strip.sweeps = {sweeps, list_sweeps(z, y, x, sweeps)};
      strip.output = problem_.output + offset;
      if (strip.epilogue.residual != nullptr)
        strip.epilogue.residual = problem_.epilogue.residual + offset;
      method_.convolve(strip);
    }
  }

  const FilterShape& shape_;
  const float* weights_;
  int64_t tap_weights_;
  const ConvProblem& problem_;
  int64_t width_;
  Method method_;
  int64_t strips_in_row_;
};

void convolve_depthwise(const FilterShape& shape, const float* weights, const ConvProblem& problem,
                        const Threads& threads) {
  Depthwise(shape, weights, problem).run(threads);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(DepthwiseKernels, {.convolve = convolve_depthwise})
