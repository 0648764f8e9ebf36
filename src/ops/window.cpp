#include "ops/window.h"

namespace azl {
namespace {

void validate(Graph& graph, const Window& window, DimSpan input) {
  if (window.axes.size() != input.size()) {
    fail("a window with {} axes cannot slide over the sizes {}", window.rank(), input);
  }
  for (const WindowAxis& axis : window.axes) {
    AZL_ASSERT(axis.stride >= 1 && axis.dilation >= 1);
    graph.require_at_least(axis.size, 1, "a kernel's size must be at least 1, not {}", axis.size);
  }
}

Dim covered_size(const WindowAxis& axis, const Dim& windows) {
  return (windows - 1) * axis.stride + axis.extent();
}

void split_padding(WindowAxis& axis, const Dim& total, bool odd_after) {
  const Dim half = floor_div(total, 2);
  axis.before = odd_after ? half : total - half;
  axis.after = total - axis.before;
}

Dim count_windows(Graph& graph, const WindowAxis& axis, Window::Count count, const Dim& input) {
  if (count == Window::Count::kSame) return ceil_div(input, axis.stride);
  const Dim padded = input + axis.before + axis.after;
  const Dim slack = padded - axis.extent();
  const bool fitting = count == Window::Count::kFitting;
  const Dim windows = (fitting ? floor_div(slack, axis.stride) : ceil_div(slack, axis.stride)) + 1;
  graph.require_at_least(windows, 0, "a window that spans {} does not fit a padded size of {}",
                         axis.extent(), padded);
  return fitting ? windows : min(windows, ceil_div(input + axis.before, axis.stride));
}

}  // namespace

Shape Window::output_sizes(Graph& graph, DimSpan input) const {
  validate(graph, *this, input);
  Shape sizes;
  for (int i = 0; i < rank(); ++i) sizes.push_back(count_windows(graph, axes[i], count, input[i]));
  return sizes;
}

Shape Window::transposed_sizes(Graph& graph, DimSpan input) const {
  validate(graph, *this, input);
  Shape sizes;
  for (int i = 0; i < rank(); ++i) {
    const Dim size = covered_size(axes[i], input[i]) - axes[i].before - axes[i].after;
    graph.require_at_least(size, 0, "the padding leaves an output size of {}", size);
    sizes.push_back(size);
  }
  return sizes;
}

void Window::pad_to_same(DimSpan input, bool odd_after) {
  count = Count::kFitting;
  for (int i = 0; i < rank(); ++i) {
    const Dim total = covered_size(axes[i], ceil_div(input[i], axes[i].stride)) - input[i];
    split_padding(axes[i], max(total, 0), odd_after);
    if (!total.is_static() || input[i].is(0)) count = Count::kSame;
  }
}

void Window::pad_transposed_to(DimSpan input, DimSpan output, IntSpan extra, bool odd_after) {
  for (int i = 0; i < rank(); ++i) {
    const Dim total = covered_size(axes[i], input[i]) + extra[i] - output[i];
    // An output that is larger than what the windows cover grows at its end.
    split_padding(axes[i], max(total, 0), odd_after);
    axes[i].after = total - axes[i].before - extra[i];
  }
}

Shape Window::parameters() const {
  Shape dims;
  for (const WindowAxis& axis : axes) dims.insert(dims.end(), {axis.size, axis.before, axis.after});
  return dims;
}

std::string to_string(const Window& window) {
  Shape sizes;
  Shape before;
  Shape after;
  Ints strides;
  Ints dilations;
  for (const WindowAxis& axis : window.axes) {
    sizes.push_back(axis.size);
    before.push_back(axis.before);
    after.push_back(axis.after);
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
  }
  std::string text = joined(sizes, "x");
  if (strides != Ints(strides.size(), 1)) text += " stride " + to_string(strides);
  if (dilations != Ints(strides.size(), 1)) text += " dilation " + to_string(dilations);
  if (const Shape none(sizes.size(), 0); before != none || after != none) {
    text += formatted(" padding {} {}", before, after);
  }
  return window.count == Window::Count::kOverhanging ? text + " overhanging" : text;
}

DimSpan spatial_sizes_channels_last(Value x) {
  if (x.rank() < 2) fail("{} has no axes for a batch and for channels", x);
  return DimSpan(x.shape()).subspan(1, x.rank() - 2);
}

DimSpan spatial_sizes_channels_first(Value x) {
  if (x.rank() < 2) fail("{} has no axes for a batch and for channels", x);
  return DimSpan(x.shape()).subspan(2);
}

}  // namespace azl
