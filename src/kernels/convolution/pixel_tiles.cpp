#include "kernels/convolution/pixel_tiles.h"

#include <algorithm>

namespace azl::kernels {
namespace {

constexpr int kLast = kConvAxes - 1;

using Position = std::array<int64_t, kConvAxes>;

// How many successive pixels lie at equal distances, as far as the row, the plane or further.
int64_t evenly_spaced_pixels(const ImageLayout& layout) {
  const int64_t stride = pixel_stride(layout);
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

struct Window {
  int64_t image;
  Position corner;
};

class RunLister {
 public:
  RunLister(const FilterShape& shape, const ConvProblem& problem, const float* zeros)
      : shape_(shape), problem_(problem), zeros_(zeros) {
    const FilterAxis& last = shape.axes[kLast];
    const bool adjacent = last.dilation == 1 && problem.from.axes[kLast].stride == shape.inputs;
    taps_in_run_ = adjacent ? last.size : 1;
  }

  // Describes the next tile of `pixels` pixels, or as many as `most` alike, and moves past them.
  PixelTile list(Cursor& cursor, int pixels, int64_t most, InputRun* runs) const {
    const int64_t output_offset = offset_of(problem_.to, cursor.image, cursor.position);
    const Window first = window_at(cursor);
    const int64_t inside = std::min(windows_inside(first.corner), cursor.left_in_row());
    if (inside < pixels)
      return {pixels, 1, 0, output_offset, {runs, list_apart(cursor, pixels, runs)}};
    const int64_t repeats = std::min(most, inside / pixels);
    const int64_t step = shape_.axes[kLast].stride * problem_.from.axes[kLast].stride;
    const float* corner = pixel_at(first.image, first.corner);
    const float* corners[kMostTilePixels];
    for (int i = 0; i < kMostTilePixels; ++i) corners[i] = corner + (i < pixels ? i : 0) * step;
    cursor.advance(repeats * pixels);
    return {pixels, repeats, pixels * step, output_offset, {runs, list_inside(corners, runs)}};
  }

 private:
  // For pixels that lie in several rows or meet the padding. Returns the end of their runs.
  InputRun* list_apart(Cursor& cursor, int pixels, InputRun* runs) const {
    const float* corners[kMostTilePixels];
    Window windows[kMostTilePixels];
    bool inside = true;
    for (int i = 0; i < pixels; ++i) {
      windows[i] = window_at(cursor);
      inside = inside && is_inside(windows[i].corner);
      cursor.advance(1);
    }
    if (!inside) return list_on_border({windows, static_cast<size_t>(pixels)}, runs);
    for (int i = 0; i < kMostTilePixels; ++i) {
      const Window& window = windows[std::min(i, pixels - 1)];
      corners[i] = pixel_at(window.image, window.corner);
    }
    return list_inside(corners, runs);
  }

  Window window_at(const Cursor& cursor) const {
    const auto along = [&](int axis) {
      return cursor.position[axis] * shape_.axes[axis].stride - problem_.padding[axis];
    };
    return {cursor.image, {along(0), along(1), along(2)}};
  }

  // How far the window can move along an axis before it meets padding; negative if it does already.
  int64_t room(const Position& corner, int axis) const {
    if (corner[axis] < 0) return -1;
    return problem_.from.axes[axis].size - corner[axis] - shape_.axes[axis].extent();
  }

  bool is_inside(const Position& corner) const {
    return room(corner, 0) >= 0 && room(corner, 1) >= 0 && room(corner, 2) >= 0;
  }

  // How many successive windows of a row, from this one, meet no padding.
  int64_t windows_inside(const Position& corner) const {
    return is_inside(corner) ? room(corner, kLast) / shape_.axes[kLast].stride + 1 : 0;
  }

  const float* pixel_at(int64_t image, const Position& position) const {
    return problem_.input + offset_of(problem_.from, image, position);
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

ConvProblem with_rows_joined(const FilterShape& shape, ConvProblem problem) {
  const int64_t pixels = problem.to.pixels();
  for (int axis = 0; axis < kConvAxes; ++axis) {
    const bool same_size = problem.from.axes[axis].size == problem.to.axes[axis].size;
    if (shape.axes[axis] != FilterAxis() || problem.padding[axis] != 0 || !same_size)
      return problem;
  }
  if (evenly_spaced_pixels(problem.from) < pixels || evenly_spaced_pixels(problem.to) < pixels)
    return problem;
  for (ImageLayout* layout : {&problem.from, &problem.to}) {
    *layout = {.axes = {{{}, {}, {pixels, pixel_stride(*layout)}}}};
  }
  return problem;
}

int64_t pixel_stride(const ImageLayout& layout) {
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
    const int64_t left = std::min(end, stretch_end) - begin;
    const int pixels = whole_tile_pixels(left, tile_pixels);
    const PixelTile tile = lister.list(cursor, pixels, left / pixels, runs);
    tiles_.as<PixelTile>()[count_++] = tile;
    count_with_repeats_ += tile.repeats;
    runs += tile.runs.size();
    begin += tile.repeats * pixels;
    if (begin == stretch_end) stretch_end += stretch;
  }
}

}  // namespace azl::kernels
