#include "gpu/generator/regions.h"

#include "gpu/passes/fuse_epilogues.h"

namespace azl::gpu {
namespace {

Text instruction_text(const Region::Instruction& instruction, const std::vector<DType>& all_types) {
  Texts operands;
  std::vector<DType> types;
  for (const int operand : instruction.operands) {
    operands.push_back(formatted("v{}", operand));
    types.push_back(all_types[operand]);
  }
  if (const Cast* cast = std::get_if<Cast>(&instruction.op)) {
    return converted(types[0], *cast, operands[0]);
  }
  const Elementwise& op = std::get<Elementwise>(instruction.op);
  const Text result = applied(op, types, operands);
  return op.function == ScalarFunction::kSelect ? result : rounded(instruction.dtype, result);
}

Text offset_in_row(Writer& w, const Array& array, const Text& row, const Text& column) {
  const int last = array.rank() - 1;
  return formatted("{} + {}", w.offset(row, array.axes(0, last)),
                   w.offset_at({column}, array.axes(last, last + 1)));
}

}  // namespace

void write_region(Writer& w, const Region& region, std::vector<DType> types, int width) {
  const size_t input_count = types.size();
  for (const Region::Instruction& step : region.instructions) types.push_back(step.dtype);
  for (size_t i = 0; i < region.outputs.size(); ++i) {
    w.write(formatted("{} result{}[{}];", arithmetic_type(types[region.outputs[i]]), i, width));
  }
  w.write(formatted("EACH(e, {}) {{", width));
  for (size_t i = 0; i < types.size(); ++i) {
    const Text value = i < input_count
                           ? formatted("value{}[e]", i)
                           : instruction_text(region.instructions[i - input_count], types);
    w.write(formatted("const {} v{} = {};", arithmetic_type(types[i]), i, value));
  }
  for (size_t i = 0; i < region.outputs.size(); ++i) {
    w.write(formatted("result{}[e] = v{};", i, region.outputs[i]));
  }
  w.write("}");
}

void write_epilogue(Writer& w, const Text& sums, const Text& row, const Text& column, int width) {
  const Fused* fused = w.node().as<Fused>();
  if (fused == nullptr) {
    return w.store(sums, w.output(), offset_in_row(w, w.output(), row, column), width);
  }
  std::vector<DType> types;
  for (size_t next = Fused::kProductOperands; types.size() + 1 < w.node().inputs().size();) {
    const Text name = formatted("value{}", types.size());
    if (types.size() == fused->position) {
      const DType dtype = types.emplace_back(w.input(0).dtype);
      w.write("$T $name[$width];\nEACH(e, $width) $name[e] = $sum;",
              {{"T", arithmetic_type(dtype)},
               {"name", name},
               {"width", std::to_string(width)},
               {"sum", rounded(dtype, sums + "[e]")}});
    } else {
      const Array array = w.input(next++).broadcast_to(fused->epilogue.shape);
      types.push_back(array.dtype);
      w.load(name, array, offset_in_row(w, array, row, column), width);
    }
  }
  write_region(w, fused->epilogue, std::move(types), width);
  for (size_t i = 0; i < fused->epilogue.outputs.size(); ++i) {
    w.store(formatted("result{}", i), w.output(i), offset_in_row(w, w.output(i), row, column),
            width);
  }
}

}  // namespace azl::gpu
