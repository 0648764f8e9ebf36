#include "kernels/convolution/winograd_tiling.h"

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
  // Where a tile lies along one axis.
  struct Place {
    int64_t input_offset;
    int64_t output_offset;
    uint32_t present;
    int outputs;
  };
  const auto place = [&](int i, int64_t output) {
    const Axis& axis = axes_[i];
    const int64_t input = output * axis.form.stride - problem.padding[i];
    const uint32_t present =
        present_inputs(input, axis.dilation, axis.form.points, problem.from.axes[i].size);
    return Place{present != 0 ? input * problem.from.axes[i].stride : 0,
                 output * problem.to.axes[i].stride, present, axis.outputs_from(output)};
  };
  const auto& [planes, rows, columns] = axes_;
  int64_t column = first % columns.count;
  auto next = tiles.begin();
  for (int64_t row = first / columns.count; next != tiles.end(); ++row, column = 0) {
    const int64_t image = row / rows.count / planes.count;
    const Place z = place(0, row / rows.count % planes.count);
    const Place y = place(1, rows.first_output(row % rows.count));
    const int64_t from = image * problem.from.batch.stride + z.input_offset + y.input_offset;
    const int64_t to = image * problem.to.batch.stride + z.output_offset + y.output_offset;

    // Steps as first_output would, without its divisions.
    int64_t output = columns.first_output(column);
    int64_t phase = column % columns.dilation;
    for (; column < columns.count && next != tiles.end(); ++column, ++next, ++output) {
      const Place x = place(2, output);
      *next = {.input_offset = from + x.input_offset,
               .present_rows = z.present != 0 ? y.present : 0,
               .present_columns = x.present,
               .output_offset = to + x.output_offset,
               .rows = y.outputs,
               .columns = x.outputs};
      if (++phase < columns.dilation) continue;
      phase = 0;
      output += (columns.form.outputs() - 1) * columns.dilation;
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
