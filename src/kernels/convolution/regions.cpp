#include "kernels/convolution/regions.h"

#include <algorithm>

namespace azl::kernels {

Bands::Bands(const ImageLayout& layout, int64_t pixels) : images(layout.batch.size) {
  while (axis + 1 < kConvAxes && layout.axes[axis].size == 1) ++axis;
  const int64_t length = layout.axes[axis].size;
  const int64_t slice = layout.pixels() / images / length;
  size = ceil_div(length, ceil_div(length, std::max<int64_t>(pixels / slice, 1)));
  per_image = ceil_div(length, size);
}

void share_tasks(int64_t tasks, const Threads& threads,
                 FunctionRef<void(int64_t, const Threads&)> body) {
  if (tasks % threads.count() == 0 || tasks >= 4 * threads.count()) {
    threads.for_each(tasks, [&](int64_t task) { body(task, Threads(1)); });
    return;
  }
  for (int64_t task = 0; task < tasks; ++task) body(task, threads);
}

}  // namespace azl::kernels
