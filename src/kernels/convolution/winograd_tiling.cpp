#include "kernels/convolution/winograd_tiling.h"

#include <tuple>

namespace azl::kernels {

WinogradTiling::WinogradTiling(const FilterShape& shape, const WinogradForm& form,
                               const ImageLayout& output)
    : images_(output.batch.size) {
  const WinogradAxis forms[] = {{}, form.rows, form.columns};
  for (int i = 0; i < kConvAxes; ++i) {
    const int64_t dilation = shape.axes[i].dilation;
    const int64_t size = output.axes[i].size;
    const int64_t period = forms[i].outputs() * dilation;
    axes_[i] = {forms[i], dilation, size,
                size / period * dilation + std::min(size % period, dilation)};
  }
}

int64_t WinogradTiling::Axis::first_output(int64_t tile) const {
  if (dilation == 1) return tile * form.outputs();
  return tile / dilation * form.outputs() * dilation + tile % dilation;
}

int WinogradTiling::Axis::outputs_from(int64_t first) const {
  if (first + form.outputs() * dilation <= size) return form.outputs();
  return static_cast<int>(ceil_div(size - first, dilation));
}

void WinogradTiling::describe(const ConvProblem& problem, int64_t first,
                              std::span<WinogradTile> tiles) const {
  // Moves `tile` to a place along one axis, and gives its present inputs and its number of outputs.
  const auto place = [&](WinogradTile& tile, int i, int64_t index) {
    const Axis& axis = axes_[i];
    const int64_t output = axis.first_output(index);
    const int64_t input = output * axis.form.stride - problem.padding[i];
    const uint32_t present =
        present_inputs(input, axis.dilation, axis.form.points, problem.from.axes[i].size);
    if (present != 0) tile.input_offset += input * problem.from.axes[i].stride;
    tile.output_offset += output * problem.to.axes[i].stride;
    return std::pair{present, axis.outputs_from(output)};
  };
  int64_t column = first % axes_[2].count;
  auto next = tiles.begin();
  for (int64_t row = first / axes_[2].count; next != tiles.end(); ++row, column = 0) {
    const int64_t plane = row / axes_[1].count;
    const int64_t image = plane / axes_[0].count;
    WinogradTile start{.input_offset = image * problem.from.batch.stride,
                       .output_offset = image * problem.to.batch.stride};
    std::tie(start.present_rows, start.rows) = place(start, 1, row % axes_[1].count);
    if (place(start, 0, plane % axes_[0].count).first == 0) start.present_rows = 0;
    for (; column < axes_[2].count && next != tiles.end(); ++column, ++next) {
      *next = start;
      std::tie(next->present_columns, next->columns) = place(*next, 2, column);
    }
  }
}

void WinogradTiling::for_pixels(int64_t tile, FunctionRef<void(int64_t)> body) const {
  const auto& [planes, rows, columns] = axes_;
  const int64_t x = columns.first_output(tile % columns.count);
  const int64_t y = rows.first_output(tile / columns.count % rows.count);
  const int64_t plane = tile / columns.count / rows.count;
  for (int i = 0; i < rows.outputs_from(y); ++i) {
    for (int j = 0; j < columns.outputs_from(x); ++j) {
      body((plane * rows.size + y + i * rows.dilation) * columns.size + x + j * columns.dilation);
    }
  }
}

}  // namespace azl::kernels
