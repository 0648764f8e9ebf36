// Sampling an image at given points. A thread blends one point's neighbours for a pack of channels,
// and treats the borders as cpu/ops/image/sample_points.cpp does.
#include "gpu/generator/generator.h"
#include "gpu/generator/windows.h"
#include "ops/vision.h"

namespace azl::gpu {
namespace {

using Filter = Sampling::Filter;
using Frame = SamplePoints::Frame;
using Outside = SamplePoints::Outside;

// A coordinate in pixels with the same result, small enough to become an integer.
void write_coordinate(Writer& w, const SamplePoints& op, const Text& given, const Dim& size) {
  const Text pixels = op.frame == Frame::kCentres ? "(given + 1) / 2 * (size - 1)"
                      : op.frame == Frame::kEdges ? "((given + 1) * size - 1) / 2"
                                                  : "given";
  const Text bounded =
      op.outside == Outside::kZero ? "CLAMPED(exact, -3, 2 * (real)size + 1)"
      : op.outside == Outside::kBorder
          ? "CLAMPED(exact, 0, size - 1)"
          : "period == 0 ? CLAMPED(exact, 0, size - 1) : fmod(exact, (real)period)";
  w.write(R"(
    const index_t size = $size, period = 2 * size - 2 + 2 * $edges;
    const real given = $given, exact = $pixels, margin = $edges * 0.5f;
    const real coordinate = exact >= -margin && exact <= size - 1 + margin ? exact : $bounded;
    const int is_nan = coordinate != coordinate;)",
          {{"size", w.size(size)},
           {"edges", op.frame == Frame::kEdges ? "1" : "0"},
           {"given", given},
           {"pixels", pixels},
           {"bounded", bounded}});
}

// Opens a loop over the taps of the coordinate. Gives each one's position and weight.
std::pair<Text, Text> open_taps(Writer& w, const SamplePoints& op, DType dtype) {
  const bool is_nearest = op.filter == Filter::kNearest;
  const bool is_cubic = op.filter == Filter::kCubic;
  w.write(R"(
    const real centre = is_nan ? 0 : $centre(coordinate);
    for (int tap = $first; tap <= $last; ++tap) {
      const real d = fabs(tap - (coordinate - centre));
      index_t position = (index_t)centre + tap;
      if (is_nan && $is_nearest) continue;
      if (position < 0 || position >= size) {
        if ($skips || size == 0) continue;
        const index_t phase = period == 0 ? 0 : (position % period + period) % period;
        position = $inside;
      })",
          {{"centre", is_nearest ? "rint" : "floor"},
           {"first", is_cubic ? "-1" : "0"},
           {"last", is_nearest ? "0"
                    : is_cubic ? "2"
                               : "1"},
           {"is_nearest", is_nearest ? "1" : "0"},
           {"skips", op.outside == Outside::kZero ? "1" : "0"},
           {"inside", op.outside == Outside::kBorder
                          ? "CLAMPED(position, 0, size - 1)"
                          : "phase < size ? phase : period - phase - (margin > 0)"}});
  const Text weight = is_cubic ? "is_nan ? d : " + cubic_weight(dtype, -0.75) : "1 - d";
  Text position = w.let("position");
  return {std::move(position), w.let(weight, "real")};
}

void write_sample_points(Writer& w) {
  const SamplePoints& op = w.op<SamplePoints>();
  const Array x = w.input(0);
  const Array points = w.input(1);
  const Array y = w.output();
  const int rank = x.rank() - 2;
  const int width = pack_width({&y, 1});
  const DType dtype = x.dtype == DType::kFloat64 ? x.dtype : points.dtype;
  w.begin_each(y.count(), width);
  const Texts at = w.coordinates("index", y.shape);
  w.write(formatted("typedef {} real;\n{} y[{}] = {{0}};", arithmetic_type(dtype),
                    arithmetic_type(y.dtype), width));
  Texts positions;
  Texts weights;
  for (int axis = 0; axis < rank; ++axis) {
    const Text listed = std::to_string(op.frame == Frame::kPixels ? axis : rank - 1 - axis);
    w.write("{");
    write_coordinate(w, op, w.read(points, w.offset_at({at[0], at[1], listed}, points)),
                     x.shape[axis + 1]);
    const auto [position, weight] = open_taps(w, op, dtype);
    positions.push_back(position);
    weights.push_back(weight);
  }
  w.load("x", x, w.offset_at(between(at[0], positions, at[2]), x), width);
  w.write(formatted("EACH(e, {}) y[e] = {};", width,
                    op.filter == Filter::kNearest
                        ? "x[e]"
                        : formatted("y[e] + {} * x[e]", joined(weights, " * "))));
  w.close_to(0);
  w.store("y", y, "index", width);
}

}  // namespace

void add_sampling_kernels(GeneratorTable& table) {
  table.push_back({kOpId<SamplePoints>, write_sample_points});
}

}  // namespace azl::gpu
