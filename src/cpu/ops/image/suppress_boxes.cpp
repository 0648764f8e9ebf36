// Each class of each image is a task. Its candidates come off a heap, so that a small limit spares
// the sorting, and each is tested against the chosen boxes a group at a time.
#include <cmath>
#include <optional>

#include "cpu/loops.h"
#include "cpu/ops/image/kernels.h"
#include "ops/vision.h"

namespace azl::cpu {
namespace {

struct Box {
  float left;
  float top;
  float right;
  float bottom;

  float area() const { return (right - left) * (bottom - top); }
};

Box read_box(const float* box, bool centred) {
  if (centred) {
    return {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2};
  }
  return {std::min(box[1], box[3]), std::min(box[0], box[2]), std::max(box[1], box[3]),
          std::max(box[0], box[2])};
}

// Side by side, so that compilers vectorise the test. The unused boxes are empty.
struct BoxGroup {
  static constexpr int kSize = 16;

  void set(size_t i, const Box& box) {
    left[i] = box.left;
    top[i] = box.top;
    right[i] = box.right;
    bottom[i] = box.bottom;
    area[i] = box.area();
  }

  bool suppresses(Box box, float threshold) const {
    const auto lesser = [](float a, float b) { return a < b ? a : b; };
    const auto greater = [](float a, float b) { return a > b ? a : b; };
    int any = 0;
    for (int i = 0; i < kSize; ++i) {
      const float width = lesser(box.right, right[i]) - greater(box.left, left[i]);
      const float height = lesser(box.bottom, bottom[i]) - greater(box.top, top[i]);
      const float overlap = width * height;
      any |= (width > 0) & (height > 0) & (overlap / (box.area() + area[i] - overlap) > threshold);
    }
    return any != 0;
  }

  float left[kSize] = {};
  float top[kSize] = {};
  float right[kSize] = {};
  float bottom[kSize] = {};
  float area[kSize] = {};
};

struct Rules {
  bool centred;
  int64_t limit;
  float overlap;
  std::optional<float> score;
};

struct Candidate {
  float score;
  int64_t index;

  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }
};

// A box whose score is NaN is never chosen.
Ints choose_boxes(const float* boxes, const float* scores, int64_t count, Rules rules) {
  std::vector<Candidate> heap;
  for (int64_t i = 0; i < count; ++i) {
    if (rules.score ? scores[i] > *rules.score : !std::isnan(scores[i])) {
      heap.push_back({scores[i], i});
    }
  }
  std::make_heap(heap.begin(), heap.end());
  std::vector<BoxGroup> groups;
  Ints chosen;
  for (; !heap.empty() && std::ssize(chosen) < rules.limit; heap.pop_back()) {
    std::pop_heap(heap.begin(), heap.end());
    const Box box = read_box(boxes + 4 * heap.back().index, rules.centred);
    const auto suppresses = [&](const BoxGroup& group) {
      return group.suppresses(box, rules.overlap);
    };
    if (std::any_of(groups.begin(), groups.end(), suppresses)) continue;
    if (chosen.size() % BoxGroup::kSize == 0) groups.emplace_back();
    groups.back().set(chosen.size() % BoxGroup::kSize, box);
    chosen.push_back(heap.back().index);
  }
  return chosen;
}

void suppress_boxes(const KernelCall& call, bool centred) {
  const TensorView& scores = call.input(1);
  Rules rules = {centred, *call.input(2).as<int64_t>(), *call.input(3).as<float>()};
  if (call.has_input(4)) rules.score = *call.input(4).as<float>();
  if (!(rules.overlap >= 0 && rules.overlap <= 1)) {
    fail("the iou_threshold {} is not between 0 and 1", rules.overlap);
  }
  const int64_t classes = scores.dim(1);
  const int64_t count = scores.dim(2);
  std::vector<Ints> chosen(floor_div(scores.count, count));
  call.threads().for_ranges(
      std::ssize(chosen), grain_for_cost(8 * count), [&](auto begin, auto end) {
        for (int64_t i = begin; i < end; ++i) {
          chosen[i] = choose_boxes(call.input(0).as<float>() + i / classes * count * 4,
                                   scores.as<float>() + i * count, count, rules);
        }
      });
  int64_t total = 0;
  for (const Ints& boxes : chosen) total += std::ssize(boxes);
  auto* y = call.allocate_output(0, {total, 3}).as<int64_t>();
  for (int64_t i = 0; i < std::ssize(chosen); ++i) {
    for (const int64_t box : chosen[i]) {
      *y++ = i / classes;
      *y++ = i % classes;
      *y++ = box;
    }
  }
}

}  // namespace

KernelPointer make_suppress_boxes(KernelSetup& setup) {
  return make_kernel([centred = setup.op<SuppressBoxes>().centred](const KernelCall& call) {
    suppress_boxes(call, centred);
  });
}

}  // namespace azl::cpu
