// Lets the CPU provider's tiles run a trip's nest in those runs where its rows are many and short.
#pragma once

#include <vector>

#include "cpu/regions/program.h"
#include "jit/plan.h"
#include "shape/dim_program.h"

namespace azl::jit {

// Numbers the nests that may need it and that tiles can do, in order.
void offer_tiles(Repetition& loop);

class TiledNest {
 public:
  TiledNest(const Nest& nest, DimProgram& sizes);

  void run(const Ints& frame, const Ints& registers, const Threads& threads) const;

 private:
  // Its sizes are registers.
  struct Operand {
    DType dtype;
    int slot;
    int offset;
    std::vector<int> strides;
  };

  cpu::RegionProgram program_;
  std::vector<int> dims_;
  std::vector<Operand> operands_;  // The inputs, then the outputs.
  size_t input_count_;
};

}  // namespace azl::jit
