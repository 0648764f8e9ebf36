// The steps are cut into stages, and each layer works one stage behind the layer below it. Threads
// then meet once a stage instead of once a step, and pass on only the states. Where that would not
// pay, the layers run one after another. The bits are the same either way.
#include "cpu/ops/recurrent_stack.h"

#include <algorithm>
#include <deque>

#include "cpu/lockstep.h"
#include "cpu/ops/recurrent_sweep.h"
#include "cpu/packing.h"
#include "cpu/passes/stack_recurrences.h"

namespace azl::cpu {
namespace {

// A stage is long enough to reuse the weights of the inputs, yet a small part of the whole, since a
// thread idles for one at the start or at the end.
constexpr int64_t kAmpleStageRows = 12;
constexpr int64_t kLeastStages = 10;

// In multiply-adds.
constexpr int64_t kLeastLayerWork = 100'000;

class StackKernel final : public Kernel {
 public:
  explicit StackKernel(KernelSetup& setup) {
    size_t first_output = 0;
    for (const Recurrence& op : setup.op<RecurrentStack>().layers) {
      const size_t first = RecurrentStack::first_operand(layers_.size());
      layers_.push_back(pack_layer(setup, op, first, first_output));
      input_weights_.push_back(pack_side_by_side(setup, first + RecurrentStack::kInputWeights, 1));
      first_output += op.cell == Recurrence::Cell::kLstm ? 3 : 2;
    }
  }

  void run(const KernelCall& call) const override {
    const int64_t steps = call.input(0).dim(0);
    const int64_t batch = call.input(0).dim(1);
    const bool is_long = steps >= kLeastStages &&
                         call.output().count >= kLeastLayerWork / std::max<int64_t>(gates(0), 1);
    if (call.threads().count() > 1 && is_long && batch < 2 * kLeastPartRows) {
      run_in_stages(call, std::min(steps / kLeastStages, ceil_div(kAmpleStageRows, batch)));
      return;
    }
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Tensor gate_inputs = call.run().allocate(DType::kFloat32, {steps, batch, gates(i)});
      project(call, i, 0, steps, static_cast<float*>(gate_inputs.data()), call.threads());
      run_layer(layers_[i], call, gate_inputs.data());
    }
  }

 private:
  int64_t gates(size_t i) const { return layers_[i].layout.gates * layers_[i].layout.size; }

  const TensorView& input_of(const KernelCall& call, size_t i) const {
    return i == 0 ? call.input(0) : call.output(layers_[i - 1].first_output);
  }

  // The products of a layer's inputs at the steps from `begin` to `end`.
  void project(const KernelCall& call, size_t i, int64_t begin, int64_t end, float* target,
               const Threads& threads) const {
    const TensorView& x = input_of(call, i);
    const int64_t batch = x.dim(-2);
    const int64_t depth = x.dim(-1);
    const size_t bias = layers_[i].first_operand + RecurrentStack::kBias;
    kernels::gemm(
        {.rows = (end - begin) * batch,
         .columns = gates(i),
         .depth = depth,
         .left = {x.as<const float>() + begin * batch * depth, depth},
         .packed = &input_weights_[i],
         .result = target,
         .result_stride = gates(i),
         .epilogue = {.bias = call.has_input(bias) ? call.input(bias).as<const float>() : nullptr}},
        threads);
  }

  void run_in_stages(const KernelCall& call, int64_t stage_steps) const {
    const int64_t steps = call.input(0).dim(0);
    const int64_t batch = call.input(0).dim(1);
    std::deque<Sweep<float>> sweeps;
    for (const Layer& layer : layers_) {
      check_lengths(layer, call);
      sweeps.emplace_back(layer, call, 0, 0, batch);
    }
    const int64_t count = std::ssize(layers_);
    const auto run_stage = [&](int64_t round, int64_t task) {
      const int64_t i = count - 1 - task;  // The caller has the results of the top layer at hand.
      const int64_t begin = (round - i) * stage_steps;
      const int64_t end = std::min(begin + stage_steps, steps);
      if (begin < 0 || begin >= end) return;
      const Scratch gate_inputs((end - begin) * batch * gates(i) * sizeof(float));
      const TensorView& x = input_of(call, i);
      const int64_t step_size = batch * x.dim(-1);
      prefetch(x.as<const float>() + begin * step_size, (end - begin) * step_size);
      project(call, i, begin, end, gate_inputs.as<float>(), Threads());
      sweeps[i].run(begin, end, gate_inputs.as<float>(), Threads());
    };
    in_lockstep(
        call.threads(), ceil_div(steps, stage_steps) + count - 1, count, [](int64_t, int64_t) {},
        run_stage);
  }

  std::vector<Layer> layers_;
  std::vector<kernels::PackedMatrix> input_weights_;
};

}  // namespace

KernelPointer make_recurrent_stack(KernelSetup& setup) {
  return std::make_unique<StackKernel>(setup);
}

}  // namespace azl::cpu
