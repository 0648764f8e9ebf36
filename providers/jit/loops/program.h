// What a compiled loop needs while it runs. Every size is a register of `sizes`.
#pragma once

#include <vector>

#include "ir/message.h"
#include "jit/code_store.h"
#include "jit/loops/products.h"
#include "jit/loops/tiles.h"
#include "runtime/kernel.h"

namespace azl::jit {

struct LoopProgram {
  using Registers = std::vector<int>;

  struct Symbol {
    size_t input;
    int axis;
    int value;
  };

  struct SizeCheck {
    int left;
    int right;
    Message message;
    Origin origin;
  };

  struct Array {
    int slot;
    DType dtype;
    Registers dims;
    Registers elements;  // Of a tensor of sizes.
  };

  struct PickedAxis {
    int slot;
    int length;
    Origin origin;
  };

  // Those of Bands.
  struct BandSizes {
    int first;
    int skipped;
    int rows;
    int work;
    int weights;
    Registers margins;
    std::vector<Array> private_temporaries;
  };

  LoopProgram(const Node& loop, const LoopPlan& plan, const CodeStore::Result& compiled,
              const CompileContext& context);

  std::shared_ptr<const Code> code;
  bool is_counted;
  bool heeds_condition;

  DimProgram sizes;
  std::vector<Symbol> symbols;
  std::vector<SizeCheck> checks;

  Ints frame;  // With the constants' addresses. The sizes come after it.
  Registers frame_sizes;
  std::vector<ConstantOperand> constants;
  std::vector<int> input_slots;
  std::vector<Repetition::State> state_slots;
  std::vector<Array> next_states;
  std::vector<Array> slices;
  std::vector<Array> temporaries;
  std::vector<PickedAxis> picks;
  std::vector<LoopProduct> products;
  std::vector<TiledNest> tiled_nests;
  std::optional<BandSizes> bands;
};

}  // namespace azl::jit
