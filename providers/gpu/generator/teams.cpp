#include "gpu/generator/teams.h"

#include <algorithm>

namespace azl::gpu {

// Teams whose items lie side by side stay small, so that a group reads whole lines of memory.
Teams::Teams(Writer& w, const Dim& length, bool is_contiguous, int share) : w_(&w) {
  constexpr int64_t kTypicalLength = 256;
  const int threads = w.device().group_size;
  const int64_t elements = length.is_static() ? length.value() : kTypicalLength;
  while (lanes_ < (is_contiguous ? threads : threads / 16) && int64_t{lanes_} * share < elements) {
    lanes_ *= 2;
  }
  spacing_ = is_contiguous ? 1 : threads / lanes_;
}

void Teams::begin(const Dim& items) {
  const int teams = w_->device().group_size / lanes_;
  w_->begin(w_->device().group_size, ceil_div(items, Dim(teams)));
  w_->write(R"(
    const int lane = THREAD / $spacing % $lanes;
    const index_t team = GROUP * $teams + $team;
    const int is_real = team < $items;
    const index_t item = is_real ? team : 0;)",
            {{"spacing", std::to_string(spacing_)},
             {"lanes", std::to_string(lanes_)},
             {"teams", std::to_string(teams)},
             {"team", spacing_ == 1 ? formatted("THREAD / {}", lanes_)
                                    : formatted("THREAD % {}", spacing_)},
             {"items", w_->argument(items)}});
}

// A butterfly: at each step a lane meets the one whose number differs in one bit.
void Teams::combine(const std::vector<Variable>& variables, const Text& statement) {
  const int end = spacing_ * lanes_;
  const int middle = std::clamp(w_->device().shuffle_width, spacing_, end);
  for (int distance = spacing_; distance < middle; distance *= 2) {
    w_->write("{");
    for (const auto& [type, name] : variables) {
      w_->write(formatted("const {0} other_{1} = SHUFFLE({1}, {2});", type, name, distance));
    }
    w_->write(statement + "\n}");
  }
  if (middle == end) return;
  const int exchange = exchanges_++;
  w_->write(formatted("for (int distance = {}; distance < {}; distance *= 2) {{", middle, end));
  for (const auto& [type, name] : variables) {
    w_->share(type, formatted("all_{}{}[{}]", name, exchange, w_->device().group_size));
    w_->write(formatted("all_{0}{1}[THREAD] = {0};", name, exchange));
  }
  w_->write("BARRIER();");
  for (const auto& [type, name] : variables) {
    w_->write(
        formatted("const {0} other_{1} = all_{1}{2}[THREAD ^ distance];", type, name, exchange));
  }
  w_->write(statement + "\nBARRIER();\n}");
}

void Teams::combine(const Text& name, DType dtype, ScalarFunction function) {
  combine({{arithmetic_type(dtype), name}},
          formatted("{} = {};", name, applied(function, dtype, name, "other_" + name)));
}

}  // namespace azl::gpu
