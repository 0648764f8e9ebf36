// The two halves of a Resize. Coordinates follow cpu/ops/image/resize_axis.cpp step by step, since
// a different rounding would pick a different neighbour.
#include <algorithm>
#include <cmath>

#include "gpu/generator/generator.h"
#include "gpu/generator/writer.h"
#include "gpu/passes/split_resizes.h"

namespace azl::gpu {
namespace {

using Filter = Sampling::Filter;
using Rounding = Sampling::Rounding;
using Transform = Sampling::Transform;

DType coordinate_type(const Writer& w) {
  return w.device().has_float64 ? DType::kFloat64 : DType::kFloat32;
}

Text read_number(Writer& w, size_t operand, size_t position) {
  const Array numbers = w.input(operand);
  return w.read(numbers, w.offset_at({std::to_string(position)}, numbers));
}

// `position` over the scale. A quotient by a float32 scale is whole or half if it is so in float32.
Text unscaled(Writer& w, const Text& position) {
  if (!w.op<ResizeTaps>().scale && !w.node().input(0)) {
    return formatted("({}) * inputs / outputs", position);
  }
  const Text exact = w.let(formatted("({}) / scale", position), "real");
  return formatted("({0} < 65536 && 2 * (f32){0} == rint(2 * (f32){0}) ? (real)(f32){0} : {0})",
                   exact);
}

Text cropped_coordinate(Writer& w, const ResizeTaps& op) {
  const bool has_region = static_cast<bool>(w.node().input(1));
  w.write(R"(
    const real start = $start, end = $end;
    const real extent = (end - start) * (inputs - 1);
    const real inner = start * (inputs - 1) + (outputs == 1 ? extent / 2 : at * extent / (outputs - 1));
    const real cropped = outputs != 1 && at == outputs - 1 ? end * (inputs - 1) : inner;
    if (!(cropped >= 0 && cropped <= inputs - 1)) {
      $positions[index * taps] = -1;
      return;
    })",
          {{"start", has_region ? read_number(w, 1, op.position) : "0"},
           {"end", has_region ? read_number(w, 1, op.axis_count + op.position) : "1"},
           {"positions", w.pointer(w.output(0))}});
  return "cropped";
}

Text coordinate(Writer& w, const ResizeTaps& op) {
  switch (op.sampling.transform) {
    case Transform::kHalfPixel:
      return unscaled(w, "at + 0.5f") + " - 0.5f";
    case Transform::kHalfPixelSymmetric: {
      const Text centre = unscaled(w, "at + 0.5f");
      return formatted("{} - 0.5f + (inputs - {}) / 2", centre, unscaled(w, "outputs"));
    }
    case Transform::kPytorchHalfPixel:
      return formatted("outputs == 1 ? 0 : {} - 0.5f", unscaled(w, "at + 0.5f"));
    case Transform::kHalfPixelForNearest:
      return unscaled(w, "at + 0.5f");
    case Transform::kAlignCorners:
      return "outputs == 1 ? 0 : at * (inputs - 1) / (outputs - 1)";
    case Transform::kAsymmetric:
      return unscaled(w, "at");
    case Transform::kCrop:
      break;
  }
  return cropped_coordinate(w, op);
}

Text nearest(Rounding rounding) {
  // clang-format off
  switch (rounding) {
    case Rounding::kHalfDown: return "-floor(0.5f - coordinate)";
    case Rounding::kHalfUp:   return "floor(coordinate + 0.5f)";
    case Rounding::kFloor:    return "floor(coordinate)";
    case Rounding::kCeil:     return "ceil(coordinate)";
    default:                  return "scale < 1 ? ceil(coordinate) : floor(coordinate)";
  }
  // clang-format on
}

// A tap beyond the input stands on its edge. The first pass only sums the weights.
void write_filter(Writer& w, const ResizeTaps& op) {
  const Sampling& sampling = op.sampling;
  const Text cubic = cubic_weight(coordinate_type(w), sampling.cubic_coefficient);
  w.write(R"(
    real total = 0;
    for (int pass = 0; pass < 2; ++pass) {
      for (index_t tap = 0; tap < taps; ++tap) {
        const real place = floor(coordinate) + (tap - taps / 2 + 1);
        const real inside = CLAMPED(place, 0, inputs - 1);
        const real d = fabs(place - coordinate) * $shrink;
        const real weight = $excludes && inside != place ? 0 : $weight;
        if (pass == 0) total += weight;
        $positions[index * taps + tap] = (i64)inside;
        $weights[index * taps + tap] = total != 0 ? weight / total : tap == taps / 2 - 1;
      }
    })",
          {{"shrink", sampling.antialias ? "LESSER(scale, 1)" : "1"},
           {"excludes", sampling.exclude_outside ? "1" : "0"},
           {"weight", sampling.filter == Filter::kLinear ? "GREATER(1 - d, 0)" : cubic},
           {"positions", w.pointer(w.output(0))},
           {"weights", w.pointer(w.output(1))}});
}

void write_taps(Writer& w) {
  const ResizeTaps& op = w.op<ResizeTaps>();
  const DType dtype = coordinate_type(w);
  w.begin_each(op.outputs);
  w.write(R"(
    typedef $T real;
    const index_t taps = $taps;
    const real inputs = $inputs, outputs = $outputs, at = index;
    const real scale = $scale;)",
          {{"T", arithmetic_type(dtype)},
           {"taps", w.size(op.taps)},
           {"inputs", w.argument(op.inputs)},
           {"outputs", w.argument(op.outputs)},
           {"scale", op.scale            ? real_literal(dtype, *op.scale)
                     : w.node().input(0) ? read_number(w, 0, op.position)
                                         : "outputs / inputs"}});
  const bool is_sure = op.inputs.lowest() > 0 && !w.node().input(0) &&
                       (!op.scale || (*op.scale > 0 && std::isfinite(*op.scale)));
  if (!is_sure) {
    w.allow_faults([](int64_t inputs, const Operands& operands) {
      return formatted("cannot resize an axis of {} to {} with this scale", inputs,
                       operands.outputs[0].dim(0));
    });
    w.write(R"(
      if (!(scale * inputs >= 0.25f && scale < INF)) {
        REPORT(inputs)
        $positions[index * taps] = -1;
        return;
      })",
            {{"positions", w.pointer(w.output(0))}});
  }
  w.write("const real coordinate = $coordinate;", {{"coordinate", coordinate(w, op)}});
  if (op.sampling.filter != Filter::kNearest) return write_filter(w, op);
  const Text position = w.let(nearest(op.sampling.rounding), "real");
  w.assign(w.output(0), "index", formatted("CLAMPED({}, 0, inputs - 1)", position));
}

void write_resample(Writer& w) {
  const auto& [axes, sampling] = w.op<Resample>();
  const Array x = w.input(0);
  const Array y = w.output();
  const bool blends = sampling.filter != Filter::kNearest;
  const bool resizes_last = std::ranges::find(axes, y.rank() - 1) != axes.end();
  const int width = resizes_last ? 1 : pack_width({&y, 1});
  w.begin_each(y.count(), width);
  Texts at = w.coordinates("index", y.shape);
  Texts is_inside = {"1"};
  for (size_t i = 0; i < axes.size(); ++i) {
    const Array positions = w.input(1 + 2 * i);
    at[axes[i]] = w.let(w.offset_at({at[axes[i]]}, positions));
    is_inside.push_back(w.read(positions, at[axes[i]]) + " >= 0");
  }
  const Text outside = real_literal(DType::kFloat32, sampling.extrapolation);
  w.write(R"(
    typedef $T real;
    const int is_inside = $is_inside;
    real y[$width];
    EACH(e, $width) y[e] = is_inside ? 0 : $outside;
    if (is_inside) {)",
          {{"T", arithmetic_type(y.dtype)},
           {"is_inside", joined(is_inside, " && ")},
           {"width", std::to_string(width)},
           {"outside", converted(DType::kFloat32, {y.dtype}, outside)}});
  Texts weights = {"1"};
  for (size_t i = 0; i < axes.size(); ++i) {
    const Array positions = w.input(1 + 2 * i);
    const Text tap = formatted("{} + tap{}", at[axes[i]], i);
    w.write(formatted("for (index_t tap{0} = 0; tap{0} < {1}; ++tap{0}) {{", i,
                      w.size(positions.shape[1])));
    at[axes[i]] = w.let(w.read(positions, tap));
    if (!blends) continue;
    weights.push_back(w.let(w.read(w.input(2 + 2 * i), tap), "real"));
    w.write(formatted("if ({} == 0) continue;", weights.back()));
  }
  w.load("x", x, w.offset_at(at, x), width);
  w.write(formatted("EACH(e, {}) y[e] = {};", width,
                    blends ? formatted("y[e] + {} * (real)x[e]", joined(weights, " * ")) : "x[e]"));
  w.close_to(0);
  w.store("y", y, "index", width);
}

}  // namespace

void add_resize_kernels(GeneratorTable& table) {
  table.push_back({kOpId<ResizeTaps>, write_taps});
  table.push_back({kOpId<Resample>, write_resample});
}

}  // namespace azl::gpu
