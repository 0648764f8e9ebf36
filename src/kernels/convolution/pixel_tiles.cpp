#include "kernels/convolution/pixel_tiles.h"

#include <algorithm>

namespace azl::kernels {
namespace {

constexpr int kLast = kConvAxes - 1;

using Position = std::array<int64_t, kConvAxes>;

// How many successive pixels lie at equal distances, as far as the row, the plane or further.
int64_t evenly_spaced_pixels(const ImageLayout& layout) {
  const int64_t stride = output_pixel_stride(layout);
  int64_t pixels = 1;
  for (const ImageAxis& axis : {layout.axes[2], layout.axes[1], layout.axes[0], layout.batch}) {
    if (axis.size > 1 && axis.stride != pixels * stride) break;
    pixels *= axis.size;
  }
  return pixels;
}

int64_t most_tiles(const ImageLayout& layout, int tile_pixels, int64_t pixels) {
  const int64_t stretches = pixels / evenly_spaced_pixels(layout) + 2;
  return std::min(pixels, pixels / tile_pixels + 2 * stretches);
}

// Walks over output pixels in row-major order.
struct Cursor {
  Cursor(const ImageLayout& layout, int64_t pixel) : layout(layout) {
    for (int axis = kLast; axis >= 0; --axis) {
      position[axis] = pixel % layout.axes[axis].size;
      pixel /= layout.axes[axis].size;
    }
    image = pixel;
  }

  int64_t left_in_row() const { return layout.axes[kLast].size - position[kLast]; }

  // By at most `left_in_row()`.
  void advance(int64_t pixels) {
    position[kLast] += pixels;
    for (int axis = kLast; axis >= 0 && position[axis] == layout.axes[axis].size; --axis) {
      position[axis] = 0;
      ++(axis > 0 ? position[axis - 1] : image);
    }
  }

  const ImageLayout& layout;
  int64_t image;
  Position position;
};

int64_t offset_of(const ImageLayout& layout, int64_t image, const Position& position) {
  return image * layout.batch.stride + position[0] * layout.axes[0].stride +
         position[1] * layout.axes[1].stride + position[2] * layout.axes[2].stride;
}

class RunLister {
 public:
  RunLister(const FilterShape& shape, const ConvProblem& problem, const float* zeros)
      : shape_(shape), problem_(problem), zeros_(zeros) {
    const FilterAxis& last = shape.axes[kLast];
    const bool adjacent = last.dilation == 1 && problem.from.axes[kLast].stride == shape.inputs;
    taps_in_run_ = adjacent ? last.size : 1;
  }

  // Writes the runs of the next `pixels` pixels, and returns their end.
  InputRun* list(Cursor& cursor, int pixels, InputRun* runs) const {
    const float* corners[kMostTilePixels];
    if (pixels <= cursor.left_in_row() && find_corners_in_row(cursor, pixels, corners)) {
      cursor.advance(pixels);
      return list_inside(corners, runs);
    }
    Window windows[kMostTilePixels];
    bool inside = true;
    for (int i = 0; i < pixels; ++i) {
      windows[i] = window_at(cursor);
      inside = inside && is_inside(windows[i].corner, 0);
      cursor.advance(1);
    }
    if (!inside) return list_on_border({windows, static_cast<size_t>(pixels)}, runs);
    for (int i = 0; i < kMostTilePixels; ++i) {
      const Window& window = windows[std::min(i, pixels - 1)];
      corners[i] = pixel_at(window.image, window.corner);
    }
    return list_inside(corners, runs);
  }

 private:
  struct Window {
    int64_t image;
    Position corner;
  };

  Window window_at(const Cursor& cursor) const {
    const auto along = [&](int axis) {
      return cursor.position[axis] * shape_.axes[axis].stride - problem_.padding[axis];
    };
    return {cursor.image, {along(0), along(1), along(2)}};
  }

  // Whether the window, widened along the last axis, touches no padding.
  bool is_inside(const Position& corner, int64_t widening) const {
    const auto along = [&](int axis, int64_t more) {
      const int64_t extent = shape_.axes[axis].extent() + more;
      return corner[axis] >= 0 && corner[axis] + extent <= problem_.from.axes[axis].size;
    };
    return along(0, 0) && along(1, 0) && along(2, widening);
  }

  const float* pixel_at(int64_t image, const Position& position) const {
    return problem_.input + offset_of(problem_.from, image, position);
  }

  bool find_corners_in_row(const Cursor& cursor, int pixels, const float** corners) const {
    const Window first = window_at(cursor);
    const int64_t stride = shape_.axes[kLast].stride;
    if (!is_inside(first.corner, (pixels - 1) * stride)) return false;
    const float* corner = pixel_at(first.image, first.corner);
    const int64_t step = stride * problem_.from.axes[kLast].stride;
#pragma GCC unroll 8
    for (int i = 0; i < kMostTilePixels; ++i) corners[i] = corner + (i < pixels ? i : 0) * step;
    return true;
  }

  // Calls `body(distance from the corner, start in the depth)` for every `step`th tap of each row.
  template <class Body>
  void for_taps(int64_t step, const Body& body) const {
    const auto& [planes, rows, columns] = shape_.axes;
    int64_t begin = 0;
    for (int64_t z = 0; z < planes.size; ++z) {
      for (int64_t y = 0; y < rows.size; ++y) {
        for (int64_t x = 0; x < columns.size; x += step) {
          body(Position{z * planes.dilation, y * rows.dilation, x * columns.dilation}, begin);
          begin += step * shape_.inputs;
        }
      }
    }
  }

  InputRun* list_inside(const float* const* corners, InputRun* run) const {
    for_taps(taps_in_run_, [&](const Position& tap, int64_t begin) {
      const int64_t offset = offset_of(problem_.from, 0, tap);
#pragma GCC unroll 8
      for (int i = 0; i < kMostTilePixels; ++i) run->pixels[i] = corners[i] + offset;
      run->begin = begin;
      run->end = begin + taps_in_run_ * shape_.inputs;
      ++run;
    });
    return run;
  }

  // Leaves out the taps that are padding for the whole tile.
  InputRun* list_on_border(std::span<const Window> windows, InputRun* run) const {
    const auto within = [&](int64_t position, int axis) {
      return static_cast<uint64_t>(position) < static_cast<uint64_t>(problem_.from.axes[axis].size);
    };
    for_taps(1, [&](const Position& tap, int64_t begin) {
      std::fill_n(run->pixels, kMostTilePixels, zeros_);
      bool used = false;
      for (size_t i = 0; i < windows.size(); ++i) {
        const Position& corner = windows[i].corner;
        const Position at = {corner[0] + tap[0], corner[1] + tap[1], corner[2] + tap[2]};
        if (!within(at[2], 2) || !within(at[1], 1) || !within(at[0], 0)) continue;
        run->pixels[i] = pixel_at(windows[i].image, at);
        used = true;
      }
      run->begin = begin;
      run->end = begin + shape_.inputs;
      if (used) ++run;
    });
    return run;
  }

  const FilterShape& shape_;
  const ConvProblem& problem_;
  const float* zeros_;
  int64_t taps_in_run_;
};

}  // namespace

int64_t output_pixel_stride(const ImageLayout& layout) {
  for (int axis = kLast; axis >= 0; --axis) {
    if (layout.axes[axis].size > 1) return layout.axes[axis].stride;
  }
  return layout.batch.stride;
}

PixelTiles::PixelTiles(const FilterShape& shape, const ConvProblem& problem, const float* zeros,
                       int tile_pixels, int64_t begin, int64_t end)
    : capacity_(most_tiles(problem.to, tile_pixels, end - begin)),
      tiles_(capacity_ * sizeof(PixelTile)),
      runs_(capacity_ * shape.taps() * sizeof(InputRun)) {
  const RunLister lister(shape, problem, zeros);
  const int64_t stretch = evenly_spaced_pixels(problem.to);
  int64_t stretch_end = round_up(begin + 1, stretch);
  Cursor cursor(problem.to, begin);
  InputRun* runs = runs_.as<InputRun>();
  while (begin < end) {
    const int pixels = whole_tile_pixels(std::min(end, stretch_end) - begin, tile_pixels);
    const int64_t offset = offset_of(problem.to, cursor.image, cursor.position);
    InputRun* runs_end = lister.list(cursor, pixels, runs);
    tiles_.as<PixelTile>()[count_++] = {pixels, offset, {runs, runs_end}};
    runs = runs_end;
    begin += pixels;
    if (begin == stretch_end) stretch_end += stretch;
  }
}

}  // namespace azl::kernels
