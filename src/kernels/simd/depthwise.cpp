// Depthwise convolution. A tile is seven or eight neighbouring pixels of a row by one vector of
// channels. For the usual filters a whole row of taps is held in registers, and each input is
// loaded once for all the pixels that it reaches. Other filters go one tap at a time.
//
// Groups narrower than a vector, as in ResNeXt, are a sum of such convolutions: one for each member
// of a group, whose input is first copied to all the group's lanes.
//
// An image of 8-bit codes is widened as it is loaded, and the results are quantised in registers.
//
// The last tile of a row, and the last vector of a pixel, overlap the ones before them instead of
// being short; the shared results are simply computed twice.
#include <algorithm>

#include "base/memory.h"
#include "kernels/convolution/routines.h"
#include "kernels/simd/bytes.h"
#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

constexpr int64_t kTaskMultiplications = 1 << 16;
constexpr int64_t kMostRepeats = 16;

// Taps that are held in registers together, and the inputs that they pass over.
struct Sweep {
  int64_t input_offset;  // May lie outside the image, where the first inputs are padding.
  const float* weights;  // [taps][members][channels]
  uint32_t present;      // A bit for each input that is not padding.
};

// The pixels of a tile in all the channels. Away from the borders it stands for `repeats`
// successive ones, each of which reads `repeat_step` further on.
struct Strip {
  const float* input;
  float* output;
  const DepthwiseCodes* codes;
  int64_t input_offset;
  int64_t output_offset;
  int64_t input_step;
  std::span<const Sweep> sweeps;
  int64_t channels;
  int64_t weight_stride;
  int64_t members;  // The channels of a group.
  int64_t output_stride;
  int64_t pixels;
  int64_t repeats;
  int64_t repeat_step;
  Epilogue epilogue;
};

enum class Channels : uint8_t { kIndependent, kFewerThanLanes, kGrouped, kCodes };

template <Channels kChannels>
HWY_INLINE Floats read_channels(const float* source, int64_t channels) {
  return kChannels == Channels::kFewerThanLanes ? load_partial(source, channels) : load(source);
}

template <int kPixels, int kTaps, int kStride, Channels kChannels, class Read>
HWY_INLINE void add_sweep(Tile<kPixels, 1>& tile, const Strip& strip, const Sweep& sweep,
                          int64_t channel, int member, const Read& read) {
  Floats weights[kTaps];
  AZL_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
    const int64_t row = kChannels == Channels::kGrouped ? tap * strip.members + member : tap;
    weights[tap] = read_channels<kChannels>(sweep.weights + row * strip.weight_stride + channel,
                                            strip.channels);
  }
  const Int32Tag tag;
  const Int32s group_start =
      hn::And(hn::Iota(tag, 0), hn::Set(tag, static_cast<int>(-strip.members)));
  const auto member_lanes =
      hn::IndicesFromVec(FloatTag(), hn::Add(group_start, hn::Set(tag, member)));
  int64_t offset = strip.input_offset + sweep.input_offset + channel;
  AZL_UNROLL for (int i = 0; i < (kPixels - 1) * kStride + kTaps; ++i) {
    if (HWY_LIKELY((sweep.present >> i & 1) != 0)) {
      Floats x = read(offset);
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

// Calls `finish(tile, strip, channel, columns)` with the sums of each tile.
template <int kPixels, int kTaps, int kStride, Channels kChannels, class Read, class Finish>
HWY_INLINE void for_each_tile(Strip strip, const Read& read, const Finish& finish) {
  const int64_t columns = kChannels == Channels::kFewerThanLanes ? strip.channels : kLanes;
  const int64_t members = kChannels == Channels::kGrouped ? strip.members : 1;
  for (int64_t repeat = 0; repeat < strip.repeats; ++repeat) {
    for (int64_t next = 0; next < strip.channels; next += kLanes) {
      const int64_t channel = std::min(next, strip.channels - columns);
      Tile<kPixels, 1> tile;
      tile.clear();
      for (const Sweep& sweep : strip.sweeps) {
        for (int member = 0; member < members; ++member) {
          add_sweep<kPixels, kTaps, kStride, kChannels>(tile, strip, sweep, channel, member, read);
        }
      }
      finish(tile, strip, channel, columns);
    }
    strip.input_offset += strip.repeat_step;
    strip.output_offset += kPixels * strip.output_stride;
  }
}

// These two are not lambdas, which the compiler may leave as calls with the sums in memory.
struct FloatResults {
  template <int kPixels>
  HWY_INLINE void operator()(Tile<kPixels, 1>& tile, const Strip& strip, int64_t channel,
                             int64_t columns) const {
    Epilogue epilogue = strip.epilogue.at(0, channel);
    if (epilogue.residual != nullptr) epilogue.residual += strip.output_offset;
    tile.finish(epilogue, strip.output + strip.output_offset + channel, strip.output_stride,
                columns, strip.pixels);
  }
};

struct CodeResults {
  const Quantizer& quantizer;
  uint8_t* output;

  template <int kPixels>
  HWY_INLINE void operator()(Tile<kPixels, 1>& tile, const Strip& strip, int64_t channel,
                             int64_t /*columns*/) const {
    const Floats bias = load(strip.epilogue.bias + channel);
    const Floats scale = load(strip.epilogue.scale + channel);
    int64_t offset = strip.output_offset + channel;
    AZL_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      const Floats steps = hn::Mul(hn::Add(tile.sums[pixel][0], bias), scale);
      if (pixel < strip.pixels) store_low_bytes(quantizer.codes_of_steps(steps), output + offset);
      offset += strip.output_stride;
    }
  }
};

template <int kPixels, int kTaps, int kStride, Channels kChannels>
HWY_FLATTEN void convolve_floats(const Strip& shared) {
  const auto read = [input = shared.input, channels = shared.channels](int64_t offset)
                        HWY_ATTR { return read_channels<kChannels>(input + offset, channels); };
  for_each_tile<kPixels, kTaps, kStride, kChannels>(shared, read, FloatResults());
}

template <int kPixels, int kTaps, int kStride>
HWY_FLATTEN void convolve_codes(const Strip& shared) {
  const Dequantizer dequantizer(shared.codes->from);
  const Quantizer quantizer(shared.codes->to);
  const auto read = [&, input = shared.codes->input](int64_t offset)
                        HWY_ATTR { return dequantizer.steps(load_bytes(input + offset)); };
  const CodeResults finish{quantizer, shared.codes->output};
  for_each_tile<kPixels, kTaps, kStride, Channels::kCodes>(shared, read, finish);
}

template <int kPixels, int kTaps, int kStride, Channels kChannels>
void convolve_strip(const Strip& strip) {
  if constexpr (kChannels == Channels::kCodes) {
    convolve_codes<kPixels, kTaps, kStride>(strip);
  } else {
    convolve_floats<kPixels, kTaps, kStride, kChannels>(strip);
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

template <int kPixels>
Method method_for_codes(const FilterAxis& axis) {
  if constexpr (kLanes > 1) {
    if (axis == FilterAxis{3, 1}) return by_rows<kPixels, 3, 1, Channels::kCodes>();
    if (axis == FilterAxis{3, 2}) return by_rows<kPixels, 3, 2, Channels::kCodes>();
    if (axis == FilterAxis{5, 1}) return by_rows<kPixels, 5, 1, Channels::kCodes>();
    if (axis == FilterAxis{5, 2}) return by_rows<7, 5, 2, Channels::kCodes>();
  }
  return by_taps<8, Channels::kCodes>(axis);
}

Method choose_method(const FilterShape& shape, int64_t width, bool has_codes) {
  const bool by_sevens = round_up(width, 7) < round_up(width, 8);
  const FilterAxis& axis = shape.axes[2];
  if (has_codes) return by_sevens ? method_for_codes<7>(axis) : method_for_codes<8>(axis);
  return by_sevens ? method_for<7>(shape) : method_for<8>(shape);
}

// An activation that tiles would apply through memory is cheaper on many of them at once.
bool activates_afterwards(const Epilogue& epilogue) {
  using enum Activation::Kind;
  const Activation::Kind kind = epilogue.activation.kind;
  return kind != kNone && kind != kClamp && kind != kHardSwish && epilogue.scale == nullptr;
}

class Depthwise {
 public:
  Depthwise(const DepthwiseFilter& filter, const ConvProblem& problem, const DepthwiseCodes* codes)
      : shape_(filter.shape),
        weights_(filter.weights),
        weight_stride_(filter.row_stride),
        tap_weights_(shape_.inputs * weight_stride_),
        problem_(problem),
        codes_(codes),
        width_(problem.to.axes[2].size),
        method_(choose_method(shape_, width_, codes != nullptr)),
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

  // How many successive whole strips from output column `x` meet no padding at their sides.
  int64_t strips_inside(int64_t x) const {
    const FilterAxis& axis = shape_.axes[2];
    const int64_t room = problem_.from.axes[2].size - corner(2, x) - axis.extent();
    if (corner(2, x) < 0 || room < 0) return 0;
    return std::min(room / axis.stride + 1, width_ - x) / method_.pixels;
  }

  void run_row(int64_t row, int64_t begin, int64_t end, Sweep* sweeps) const {
    const auto& [planes, rows, columns] = problem_.to.axes;
    const int64_t y = row % rows.size;
    const int64_t z = row / rows.size % planes.size;
    const int64_t image = row / rows.size / planes.size;
    const int64_t row_offset =
        image * problem_.to.batch.stride + z * planes.stride + y * rows.stride;
    const int64_t input_stride = problem_.from.axes[2].stride;
    Strip strip{.input = problem_.input,
                .output = problem_.output,
                .codes = codes_,
                .input_offset = image * problem_.from.batch.stride,
                .input_step = method_.spacing * input_stride,
                .channels = shape_.groups * shape_.inputs,
                .weight_stride = weight_stride_,
                .members = shape_.inputs,
                .output_stride = columns.stride,
                .pixels = std::min(method_.pixels, width_),
                .repeat_step = method_.pixels * shape_.axes[2].stride * input_stride,
                .epilogue = problem_.epilogue};
    strip.epilogue.residual_row_stride = columns.stride;
    const bool afterwards = activates_afterwards(problem_.epilogue);
    if (afterwards) strip.epilogue.activation = {};
    for (int64_t index = begin; index < end; index += strip.repeats) {
      const int64_t x = std::min(index * method_.pixels, width_ - strip.pixels);
      strip.repeats = std::clamp<int64_t>(strips_inside(x), 1, std::min(end - index, kMostRepeats));
      strip.sweeps = {sweeps, list_sweeps(z, y, x, sweeps)};
      strip.output_offset = row_offset + x * columns.stride;
      method_.convolve(strip);
      if (!afterwards) continue;
      activate_rows(strip.output + strip.output_offset, strip.repeats * strip.pixels,
                    strip.channels, columns.stride, problem_.epilogue.activation);
    }
  }

  const FilterShape& shape_;
  const float* weights_;
  int64_t weight_stride_;
  int64_t tap_weights_;
  const ConvProblem& problem_;
  const DepthwiseCodes* codes_;
  int64_t width_;
  Method method_;
  int64_t strips_in_row_;
};

void convolve_depthwise(const DepthwiseFilter& filter, const ConvProblem& problem,
                        const DepthwiseCodes* codes, const Threads& threads) {
  Depthwise(filter, problem, codes).run(threads);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(DepthwiseKernels, {.convolve = convolve_depthwise})
