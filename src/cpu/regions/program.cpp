// Arithmetic happens in compute types. So a value has up to two forms, each made when first needed:
// *stored*, in its own type, and *computed*. A narrow result passes through the first on its way to
// the second, which rounds or wraps it.
#include "cpu/regions/program.h"

#include <algorithm>
#include <cmath>

#include "cpu/regions/tiling.h"
#include "kernels/dispatch.h"

namespace azl::cpu {
namespace {

using enum ScalarFunction;
using Step = RegionProgram::Step;

constexpr int kNone = -1;
constexpr int kCastCost = 2;

int width_of(DType dtype) {
  return bit_width(dtype) / 8;
}

kernels::CastFunction fast_cast(DType from, DType to) {
  return kernels::active<kernels::CastKernels>().find(from, to);
}

// Strings and complex numbers are only ever selected, as they are.
DType working_type(DType dtype) {
  return is_numeric(dtype) || dtype == DType::kBool ? compute_type(dtype) : dtype;
}

// Whether a result needs no rounding or wrapping to be a value of its type.
bool stays_in_type(ScalarFunction function, DType dtype) {
  switch (function) {
    case kMinimum:
    case kMaximum:
    case kAnd:
    case kOr:
    case kXor:
    case kIsNan:
    case kEqual:
    case kLess:
    case kLessEqual:
    case kSelect:
      return true;
    default:
      return working_type(dtype) == dtype;
  }
}

class Lowering {
 public:
  Lowering(const Region& region, std::span<const RegionInput> inputs)
      : region_(region), input_count_(static_cast<int>(inputs.size())) {
    for (const RegionInput& input : inputs) add_input(input);
    count_uses();
    for (const Region::Instruction& instruction : region.instructions) lower(instruction);
    for (const int output : region.outputs) add_output(output);
  }

  RegionProgram finish() && {
    assign_slots();
    return std::move(program_);
  }

 private:
  enum class Home : uint8_t { kInput, kOutput, kConstant, kTemporary };

  // Until `assign_slots`, steps name these in place of slots.
  struct Array {
    DType dtype;
    Home home;
    int index = kNone;  // Among those of its home.
  };

  struct Forms {
    DType dtype;
    int stored = kNone;
    int computed = kNone;
  };

  int add_array(Array array) {
    program_.widest = std::max(program_.widest, width_of(array.dtype));
    arrays_.push_back(array);
    return static_cast<int>(arrays_.size()) - 1;
  }

  int add_constant(DType from, const void* scalar, DType to) {
    RegionProgram::Uniform uniform = {};
    convert(from, scalar, to, uniform.bytes.data(), 1);
    repeat_bytes(uniform.bytes.data(), width_of(to), kernels::kUniformCopies);
    program_.constants.push_back(uniform);
    return add_array({to, Home::kConstant, static_cast<int>(program_.constants.size()) - 1});
  }

  void add_input(const RegionInput& input) {
    Forms forms{input.dtype};
    if (input.scalar != nullptr) {
      forms.computed = add_constant(input.dtype, input.scalar, compute_type(input.dtype));
    } else {
      forms.stored = add_array({input.dtype, Home::kInput, program_.first_output()});
      program_.inputs.push_back({static_cast<int>(values_.size()), width_of(input.dtype)});
    }
    values_.push_back(forms);
  }

  void count_uses() {
    use_counts_.resize(input_count_ + region_.instructions.size());
    for (const Region::Instruction& instruction : region_.instructions) {
      for (const int operand : instruction.operands) ++use_counts_[operand];
    }
    for (const int output : region_.outputs) ++use_counts_[output];
  }

  int add_step(Step step, const std::vector<int>& operands, DType dtype, int cost) {
    step.operands.fill(operands.front());
    std::copy(operands.begin(), operands.end(), step.operands.begin());
    step.result = add_array({dtype, Home::kTemporary});
    program_.steps.push_back(step);
    program_.cost += cost;
    return step.result;
  }

  int add_cast(int array, DType to, ConvertOptions options = {}) {
    const DType from = arrays_[array].dtype;
    const Step step{.fast_cast = fast_cast(from, to), .from = from, .to = to, .options = options};
    return add_step(step, {array}, to, kCastCost);
  }

  int as_type(int array, DType to) {
    return arrays_[array].dtype == to ? array : add_cast(array, to);
  }

  int computed(int value) {
    Forms& forms = values_[value];
    if (forms.computed == kNone) forms.computed = as_type(forms.stored, working_type(forms.dtype));
    return forms.computed;
  }

  // The stored form where one vector loop converts it, else the computed form.
  int cast_source(int value, DType to) {
    const Forms& forms = values_[value];
    const bool is_direct = forms.computed == kNone && fast_cast(forms.dtype, to) != nullptr;
    return is_direct ? forms.stored : computed(value);
  }

  void lower(const Region::Instruction& instruction) {
    Forms forms{instruction.dtype};
    if (const auto* cast = std::get_if<Cast>(&instruction.op)) {
      const int source = cast_source(instruction.operands[0], cast->to);
      const bool is_done = arrays_[source].dtype == cast->to;
      forms.stored = is_done ? source : add_cast(source, cast->to, cast->options);
    } else if (const int bytes = lower_on_bytes(instruction); bytes != kNone) {
      forms.stored = bytes;
    } else {
      const auto& op = std::get<Elementwise>(instruction.op);
      const int result = lower_elementwise(op, instruction);
      if (stays_in_type(op.function, instruction.dtype)) {
        forms.computed = result;
      } else {
        forms.stored = as_type(result, instruction.dtype);
      }
    }
    values_.push_back(forms);
  }

  // Logical negation is exclusive or with 1.
  ScalarFunction without_negation(const Region::Instruction& instruction,
                                  std::vector<int>& operands) {
    const ScalarFunction function = std::get<Elementwise>(instruction.op).function;
    if (function != kNot || instruction.dtype != DType::kBool) return function;
    const int32_t one = 1;
    operands.push_back(add_constant(DType::kInt32, &one, arrays_[operands[0]].dtype));
    return kXor;
  }

  // Masks and byte images that are at hand as bytes need not be widened for the simplest rows.
  int lower_on_bytes(const Region::Instruction& instruction) {
    const DType dtype = instruction.dtype;
    if (width_of(dtype) != 1 || is_float(dtype)) return kNone;
    std::vector<int> operands;
    for (const int operand : instruction.operands) {
      if (values_[operand].stored == kNone || values_[operand].dtype != dtype) return kNone;
      operands.push_back(values_[operand].stored);
    }
    const ScalarFunction function = without_negation(instruction, operands);
    if (dtype == DType::kBool && !stays_in_type(function, dtype)) return kNone;
    const auto kernel = kernels::active<kernels::ElementwiseKernels>().find_for_bytes(function);
    if (kernel.function == nullptr) return kNone;
    return add_step({.function = kernel.function}, operands, dtype, kernel.cost);
  }

  int lower_elementwise(const Elementwise& op, const Region::Instruction& instruction) {
    std::vector<int> operands;
    for (const int operand : instruction.operands) operands.push_back(computed(operand));
    if (op.function == kAdd && absorb_product(instruction, operands)) {
      return program_.steps.back().result;
    }
    const ScalarFunction function = without_negation(instruction, operands);
    const DType dtype = arrays_[operands[function == kSelect ? 1 : 0]].dtype;
    const kernels::ArrayKernel kernel = function == kPow
                                            ? prepare_power(dtype, operands[1])
                                            : kernels::find_array_kernel(function, dtype);
    AZL_ASSERT(kernel.function != nullptr);
    const Step step{.function = kernel.function, .alpha = op.alpha, .beta = op.beta};
    return add_step(step, operands, working_type(instruction.dtype), kernel.cost);
  }

  // Turns the last step into a multiply-add if it is a float32 product that only this sum uses.
  bool absorb_product(const Region::Instruction& sum, const std::vector<int>& operands) {
    if (sum.dtype != DType::kFloat32 || program_.steps.empty()) return false;
    Step& last = program_.steps.back();
    for (const int side : {0, 1}) {
      const int value = sum.operands[side];
      if (value < input_count_ || use_counts_[value] != 1 || operands[side] != last.result)
        continue;
      const auto* op = std::get_if<Elementwise>(&region_.instructions[value - input_count_].op);
      if (op == nullptr || op->function != kMultiply) continue;
      last.function = kernels::active<kernels::ElementwiseKernels>().multiply_add;
      last.operands[2] = operands[1 - side];
      return true;
    }
    return false;
  }

  // Gives the exponent a type that the kernel takes, without changing its value.
  kernels::ArrayKernel prepare_power(DType base, int& exponent) {
    const Array array = arrays_[exponent];
    if (base == DType::kFloat32 && array.home == Home::kConstant) {
      double value = 0;
      convert(array.dtype, program_.constants[array.index].bytes.data(), DType::kFloat64, &value,
              1);
      if (std::abs(value) < 0x1p24 && value == static_cast<float>(value)) {
        exponent = add_constant(DType::kFloat64, &value, base);
      }
    }
    DType dtype = arrays_[exponent].dtype;
    if (dtype == base) return kernels::find_array_kernel(kPow, base);
    if (dtype == DType::kFloat32) dtype = DType::kFloat64;
    if (dtype == DType::kInt32) dtype = DType::kInt64;
    exponent = as_type(exponent, dtype);
    return kernels::find_power_kernel(base, dtype);
  }

  // The step that makes an output writes it in place, where later steps read it.
  void add_output(int value) {
    const Forms forms = values_[value];
    int array = forms.stored != kNone ? forms.stored : as_type(forms.computed, forms.dtype);
    if (arrays_[array].home != Home::kTemporary) array = add_cast(array, forms.dtype);
    arrays_[array].home = Home::kOutput;
    arrays_[array].index = static_cast<int>(program_.output_widths.size());
    program_.output_widths.push_back(width_of(forms.dtype));
  }

  // Temporaries share buffers. A step works in place where its result is as wide as a dying
  // operand.
  void share_temporaries() {
    std::vector<const Step*> last_reader(arrays_.size());
    for (const Step& step : program_.steps) {
      for (const int operand : step.operands) last_reader[operand] = &step;
    }
    std::vector<int> idle;
    for (const Step& step : program_.steps) {
      Array& result = arrays_[step.result];
      const auto release_operands = [&](bool only_as_wide) {
        for (const int operand : step.operands) {
          const Array& array = arrays_[operand];
          if (array.home != Home::kTemporary || last_reader[operand] != &step) continue;
          if (only_as_wide && width_of(array.dtype) != width_of(result.dtype)) continue;
          idle.push_back(array.index);
          last_reader[operand] = nullptr;
        }
      };
      if (step.function != nullptr) release_operands(/*only_as_wide=*/true);
      if (result.home == Home::kTemporary) {
        if (idle.empty()) idle.push_back(program_.temporary_count++);
        result.index = idle.back();
        idle.pop_back();
      }
      release_operands(/*only_as_wide=*/false);
    }
  }

  void assign_slots() {
    share_temporaries();
    const std::array first_slots = {0, program_.first_output(), program_.first_constant(),
                                    program_.first_temporary()};
    const auto to_slot = [&](int& array) {
      array = first_slots[static_cast<size_t>(arrays_[array].home)] + arrays_[array].index;
    };
    for (Step& step : program_.steps) {
      for (int& operand : step.operands) to_slot(operand);
      to_slot(step.result);
    }
  }

  const Region& region_;
  int input_count_;
  std::vector<int> use_counts_;
  std::vector<Forms> values_;
  std::vector<Array> arrays_;
  RegionProgram program_;
};

}  // namespace

RegionProgram lower_region(const Region& region, std::span<const RegionInput> inputs) {
  return Lowering(region, inputs).finish();
}

}  // namespace azl::cpu
