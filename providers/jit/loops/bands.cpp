// The rows lie along the first axis whose size is not 1. The states and the slices are *banded*:
// each band has only its own rows of them. So is a step that touches something banded, and then all
// that it writes. Every band repeats the other steps, in memory of its own.
#include "jit/loops/bands.h"

#include <algorithm>
#include <map>
#include <set>

#include "kernels/gemm_kernels.h"

namespace azl::jit {
namespace {

// A product's multiply-adds take about as long as one element of a nest.
constexpr int64_t kMultipliesPerElement = 32;

// The banded work must be this many times that which is repeated.
constexpr int64_t kLeastWorkRatio = 4;

// A nest or a product, as far as its memory goes.
struct Walk {
  struct Access {
    Place* place;
    Shape shape;
    bool is_written;
  };

  Shape* nest_shape = nullptr;
  LoopPlan::Product* product = nullptr;
  std::vector<Access> accesses;  // The first is written.
  Dim work;
  bool is_banded = false;

  const Shape& shape() const { return accesses.front().shape; }
};

size_t row_axis(const Shape& shape) {
  return std::ranges::find_if(shape, [](const Dim& size) { return !size.is(1); }) - shape.begin();
}

Walk walk_of(Nest& nest) {
  Walk walk{.nest_shape = &nest.shape, .work = product(nest.shape)};
  for (Nest::Output& output : nest.outputs) {
    walk.accesses.push_back({&output.place, nest.shape, true});
  }
  for (Nest::Input& input : nest.inputs) {
    if (!input.literal) walk.accesses.push_back({&input.place, nest.shape, false});
  }
  return walk;
}

Walk walk_of(LoopPlan::Product& product) {
  const Value left = product.node->input(0);
  const Value result = product.node->output();
  return {.product = &product,
          .accesses = {{&product.result, result.shape(), true},
                       {product.operands.data(), left.shape(), false}},
          .work = result.type().count() * floor_div(left.dim(-1), kMultipliesPerElement)};
}

class BandCutter {
 public:
  explicit BandCutter(LoopPlan& plan) : plan_(plan), loop_(*plan.plan.loop) {}

  void cut() {
    const Values& outputs = plan_.body->outputs();
    if (loop_.heeds_condition || outputs.size() < 2) return;
    const Shape& shape = outputs[1].shape();
    if (row_axis(shape) == shape.size()) return;
    bands_.rows = shape[row_axis(shape)];

    list_memory();
    list_steps();
    spread_banding();
    if (!are_rows_independent()) return;
    for (Walk& walk : walks_) narrow(walk);
    plan_.bands = std::move(bands_);
  }

 private:
  void list_memory() {
    auto output = plan_.body->outputs().begin() + 1;
    for (const Repetition::State& state : loop_.states) {
      counts_[state.current] = counts_[state.next] = (output++)->type().count();
      banded_.insert({state.current, state.next});
    }
    for (const Repetition::Stack& stack : loop_.stacks) {
      counts_[stack.slot] = (output++)->type().count();
      banded_.insert(stack.slot);
    }
    for (const auto& [slot, value] : plan_.temporaries) counts_[slot] = value.type().count();
  }

  void list_steps() {
    needed_whole_.insert(loop_.condition.slot);
    for (PlanStep& step : loop_.steps) {
      if (auto* nest = std::get_if<Nest>(&step)) {
        walks_.push_back(walk_of(*nest));
      } else if (const auto* pick = std::get_if<Pick>(&step)) {
        needed_whole_.insert({pick->data.slot, pick->index.slot});
      } else {
        LoopPlan::Product& product = plan_.products[std::get<HostProduct>(step).number];
        walks_.push_back(walk_of(product));
        for (const Place& place : std::span(product.operands).subspan(1)) {
          needed_whole_.insert(place.slot);
        }
      }
    }
  }

  bool wants_banding(const Walk& walk) const {
    const size_t axis = row_axis(walk.shape());
    const auto is_banded = [&](const Walk::Access& access) {
      return banded_.contains(access.place->slot);
    };
    if (walk.product != nullptr || std::ranges::any_of(walk.accesses, is_banded)) return true;
    if (axis == walk.shape().size()) return false;
    // Equal sizes may differ in form.
    const Dim& rows = walk.shape()[axis];
    return rows == bands_.rows || (!rows.is_static() && !bands_.rows.is_static());
  }

  void spread_banding() {
    for (bool has_spread = true; std::exchange(has_spread, false);) {
      for (Walk& walk : walks_) {
        if (walk.is_banded || !wants_banding(walk)) continue;
        walk.is_banded = has_spread = true;
        for (const Walk::Access& access : walk.accesses) {
          if (access.is_written) banded_.insert(access.place->slot);
        }
      }
    }
  }

  // ---- Conditions. Those that the sizes' forms do not settle are left for each run. ----

  void require_at_most(const Dim& size, const Dim& most) {
    const Dim margin = most - size;
    if (margin.lowest() < 0) bands_.margins.push_back(margin);
  }

  void require_equal(const Dim& a, const Dim& b) {
    require_at_most(a, b);
    require_at_most(b, a);
  }

  // Each row of the step must stay inside the same row of the memory.
  void require_own_rows(const Walk::Access& access, size_t axis) {
    const Place& place = *access.place;
    require_equal(place.strides[axis] * bands_.rows, counts_.at(place.slot));
    require_at_most(0, place.offset);
    Dim last = place.offset;
    for (size_t inner = axis + 1; inner < access.shape.size(); ++inner) {
      require_at_most(0, place.strides[inner]);
      last = last + (access.shape[inner] - 1) * place.strides[inner];
    }
    require_at_most(last + 1, place.strides[axis]);
  }

  // Only the kernels for wide, packed weights give a row the same bits among any number of rows.
  bool check_product(const LoopPlan::Product& product, size_t axis) {
    const Value right = product.node->input(1);
    require_at_most(kernels::kMostNarrowColumns + 1, right.dim(-1));
    bands_.weights = bands_.weights + right.type().count();
    return right.rank() == 2 && (right.is_constant() || product.reuses_right) &&
           axis + 1 < product.node->output().shape().size();
  }

  bool check_banded(const Walk& walk) {
    const size_t axis = row_axis(walk.shape());
    if (axis == walk.shape().size()) return false;
    if (walk.product != nullptr && !check_product(*walk.product, axis)) return false;
    require_equal(walk.shape()[axis], bands_.rows);
    for (const Walk::Access& access : walk.accesses) {
      if (banded_.contains(access.place->slot)) require_own_rows(access, axis);
    }
    return true;
  }

  bool are_rows_independent() {
    const auto is_banded = [&](int slot) { return banded_.contains(slot); };
    if (std::ranges::any_of(needed_whole_, is_banded)) return false;
    Dim repeated_work;
    for (const Walk& walk : walks_) {
      if (walk.is_banded && !check_banded(walk)) return false;
      Dim& total = walk.is_banded ? bands_.work : repeated_work;
      total = total + walk.work;
    }
    require_at_most(repeated_work * kLeastWorkRatio, bands_.work);
    require_at_most(2 * Bands::kLeastWork, bands_.work);
    return std::ranges::none_of(bands_.margins, [](const Dim& dim) { return dim.highest() < 0; });
  }

  // ---- The rewrite ----

  void narrow(Walk& walk) {
    const size_t axis = row_axis(walk.shape());
    for (const Walk::Access& access : walk.accesses) {
      Place& place = *access.place;
      if (walk.is_banded) {
        place.offset = place.offset + bands_.first * place.strides[axis];
      } else if (access.is_written) {
        bands_.private_slots.push_back(place.slot);
      }
    }
    if (!walk.is_banded) return;
    if (walk.nest_shape != nullptr) {
      (*walk.nest_shape)[axis] = walk.shape()[axis] - bands_.skipped;
      return;
    }
    const DimSpan inner = DimSpan(walk.shape()).subspan(axis + 1);
    walk.product->skipped_rows = bands_.skipped * product(inner.first(inner.size() - 1));
  }

  LoopPlan& plan_;
  Repetition& loop_;
  Bands bands_;
  std::vector<Walk> walks_;
  std::map<int, Dim> counts_;  // Of the elements at each slot that the trips may write.
  std::set<int> banded_;
  std::set<int> needed_whole_;
};

}  // namespace

void cut_into_bands(LoopPlan& plan) {
  BandCutter(plan).cut();
}

}  // namespace azl::jit
