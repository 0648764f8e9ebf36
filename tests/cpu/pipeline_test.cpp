// The builder, the memory plan and the partitioner, with the CPU's kernels behind them.
#include <gtest/gtest.h>

#include "cpu/kernel_table.h"
#include "cpu/provider.h"
#include "ir/basic_ops.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "runtime/constant_cache.h"
#include "runtime/partition.h"
#include "runtime/schedule.h"

namespace azl {
namespace {

Graph new_graph(bool speculate = false) {
  return Graph({cpu::make_evaluator(Threads(1)), speculate});
}

ExecutablePointer compile(const Graph& graph, const CompileContext& context = {}) {
  return cpu::provider().compile(cpu::provider().lower(graph, context), context);
}

Tensor floats(const std::vector<float>& values) {
  return Tensor::of({static_cast<int64_t>(values.size())}, values);
}

// Nothing if a guard fails.
std::optional<std::vector<float>> run(const Executable& program, const std::vector<Datum>& inputs) {
  RunContext context{Threads(1)};
  Datum result;
  if (!program.run(inputs, {&result, 1}, context)) return std::nullopt;
  return to_vector<float>(result.tensor());
}

TEST(Builder, ReusesEqualNodesAndFoldsSmallConstants) {
  Graph graph = new_graph();
  const Value x = graph.add_input({DType::kFloat32, {3}});
  EXPECT_EQ(exp(x), exp(x));
  EXPECT_EQ(scalar_like(x, 2) * 3, scalar_like(x, 6));
}

TEST(Builder, LeavesWorkOnWeightsPending) {
  Graph graph = new_graph();
  const Value doubled = constant(graph, floats(std::vector<float>(1000, 2))) * 2;
  EXPECT_TRUE(doubled.is_constant());
  EXPECT_EQ(doubled.from<Constant>(), nullptr);
  EXPECT_EQ(to_vector<float>(evaluate(doubled)), std::vector<float>(1000, 4));
}

TEST(Builder, DoesShapeArithmeticOnSymbols) {
  Graph graph = new_graph();
  const Dim n = Dim::symbol("n");
  const Value sizes = concat({dim_tensor(graph, {n, 4}), dim_tensor(graph, {7})}, 0);
  EXPECT_EQ(read_dims(reverse(sizes, 0) * 2), (Shape{14, 8, 2 * n}));
}

TEST(Program, DeclinesInputsThatFailAGuard) {
  Graph graph = new_graph(/*speculate=*/true);
  const Value a = graph.add_input({DType::kFloat32, {Dim::symbol("a", 1)}});
  const Value b = graph.add_input({DType::kFloat32, {Dim::symbol("b", 1)}});
  graph.finish({a + b});
  const ExecutablePointer program = compile(graph);
  EXPECT_EQ(run(*program, {floats({1, 2}), floats({3, 4})}), (std::vector<float>{4, 6}));
  EXPECT_EQ(run(*program, {floats({1, 2}), floats({3})}), std::nullopt);
}

TEST(MemoryPlan, AnElementwiseChainWorksInOneBuffer) {
  Graph graph = new_graph();
  Value x = graph.add_input({DType::kFloat32, {Dim::symbol("n")}});
  for (int i = 0; i < 20; ++i) x = tanh(x);
  graph.finish({x});
  const auto make = [](KernelSetup& setup) { return cpu::find_kernel(setup.node())->make(setup); };
  EXPECT_EQ(make_schedule(graph, {}, make).buffer_count, 1);
}

TEST(ConstantCache, PacksOnceWhileTheResultIsHeld) {
  const Tensor weights = Tensor::zeros(DType::kFloat32, {100, 100});
  ConstantCache cache;
  int made = 0;
  const auto pack = [&](std::string_view format) {
    Graph graph = new_graph();
    return cache.find_or_make({recipe_of(swap_axes(constant(graph, weights), 0, 1))}, format,
                              [&] { return Tensor::scalar(++made); });
  };
  const Tensor held = pack("panels");
  EXPECT_EQ(pack("panels").data(), held.data());
  pack("rows");
  pack("rows");
  EXPECT_EQ(made, 3);
}

// Claims elementwise nodes, and has the CPU compile them.
class ElementwiseProvider final : public PartProvider {
 public:
  std::string_view name() const override { return "elementwise"; }

  Refusal refuse(const Node& node, const CompileContext& /*context*/) const override {
    return node.as<Elementwise>() != nullptr ? Refusal() : "it is not elementwise";
  }

  Graph lower(const Graph& graph, const CompileContext& context) const override {
    return cpu::provider().lower(graph, context);
  }

  ExecutablePointer compile(const Graph& lowered, const CompileContext& context) const override {
    return cpu::provider().compile(lowered, context);
  }
};

TEST(Partition, GroupsClaimedNodesAndPassesSymbols) {
  Graph graph = new_graph();
  const Value x = graph.add_input({DType::kFloat32, {Dim::symbol("n", 1)}});
  const Value twice = concat({x, x}, 0);
  const Value scaled = twice * 2;
  const Value backwards = reverse(twice, 0);  // Does not need the open group, so does not end it.
  const Value sum = scaled + backwards;
  graph.finish({reverse(sum, 0) + scaled});

  const ElementwiseProvider provider;
  const std::vector<const PartProvider*> providers = {&provider};
  const Graph divided = partition(graph, providers, {});
  int calls = 0;
  for (const Node* node : divided.nodes()) {
    EXPECT_EQ(node->as<Elementwise>(), nullptr);
    calls += node->as<Call>() != nullptr ? 1 : 0;
  }
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(run(*compile(divided), {floats({1, 10})}), (std::vector<float>{23, 32, 23, 32}));
}

}  // namespace
}  // namespace azl
