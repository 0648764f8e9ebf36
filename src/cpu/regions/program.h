// A region lowered to steps, each of which is one call of an array kernel on one tile.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "kernels/cast.h"
#include "kernels/elementwise.h"
#include "ops/region.h"

namespace azl::cpu {

struct RegionProgram {
  // Steps name arrays by slot. The slots are, in order: inputs, outputs, constants, temporaries.
  struct Step {
    kernels::ArrayFunction function = nullptr;  // Null for a cast.
    std::array<int, 3> operands = {};           // Those not needed repeat the first.
    int result = 0;
    double alpha = 0;
    double beta = 0;

    kernels::CastFunction fast_cast = nullptr;
    DType from = DType::kUndefined;
    DType to = DType::kUndefined;
    ConvertOptions options;
  };

  struct Input {
    int operand;  // Of the node.
    int width;
  };

  // Copies of a scalar in its compute type.
  struct alignas(kMemoryAlignment) Uniform {
    std::array<std::byte, kernels::kUniformCopies * sizeof(double)> bytes;
  };

  std::vector<Input> inputs;
  std::vector<int> output_widths;
  std::vector<Uniform> constants;
  int temporary_count = 0;
  std::vector<Step> steps;

  int widest = 1;  // The bytes in an element of any slot, at most.
  int cost = 0;    // Of one element, as in ArrayKernel.

  int first_output() const { return static_cast<int>(inputs.size()); }
  int first_constant() const { return first_output() + static_cast<int>(output_widths.size()); }
  int first_temporary() const { return first_constant() + static_cast<int>(constants.size()); }
  int slot_count() const { return first_temporary() + temporary_count; }
};

struct RegionInput {
  DType dtype;
  const void* scalar = nullptr;  // The element, if it is one numeric or boolean constant.
};

RegionProgram lower_region(const Region& region, std::span<const RegionInput> inputs);

}  // namespace azl::cpu
