// Many callers on one session. Under ThreadSanitizer these also show that there is no data race.
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "session/session.h"

namespace azl {
namespace {

constexpr int kCallers = 4;
constexpr int64_t kWidth = 64;

Tensor random_floats(const Ints& dims) {
  std::minstd_rand random(element_count(dims) + 1);
  std::vector<float> values(element_count(dims));
  for (float& value : values) value = std::uniform_real_distribution(-0.3F, 0.3F)(random);
  return Tensor::of(dims, values);
}

// A size of -1 is unknown.
onnx::ValueInfo input(std::string name, DType dtype, const Ints& sizes) {
  std::vector<onnx::Dimension> shape;
  for (const int64_t size : sizes) shape.push_back({size < 0 ? std::nullopt : std::optional(size)});
  return {std::move(name), {onnx::Type::Kind::kTensor, dtype, std::move(shape)}};
}

onnx::Node node(std::string op_type, std::vector<std::string> inputs, std::string output) {
  return {
      .op_type = std::move(op_type), .inputs = std::move(inputs), .outputs = {std::move(output)}};
}

using Request = std::vector<Datum>;

// Nothing for a run that fails.
std::optional<Tensor> answer(const Session& session, const Request& request) {
  Datum result;
  try {
    session.run(request, {&result, 1});
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kRunFailed) << error.what();
    return std::nullopt;
  }
  return result.tensor();
}

// Each caller makes every request, starting at its own place, on a session that has run nothing
// yet. All must get the bits that a lone caller gets on one thread.
void expect_same_as_alone(onnx::Graph graph, const std::vector<Request>& requests) {
  graph.outputs = {{"y"}};
  const onnx::Model model{.ir_version = 11, .opsets = {{"", 23}}, .graph = std::move(graph)};
  const Session alone(model, {.threads = 1});
  std::vector<std::optional<Tensor>> expected;
  for (const Request& request : requests) expected.push_back(answer(alone, request));
  ASSERT_TRUE(expected.front());

  const Session shared(model, {.threads = 3, .memory_limit = 1 << 30});
  const auto call = [&](size_t first) {
    for (size_t step = 0; step < requests.size(); ++step) {
      const size_t i = (first + step) % requests.size();
      const std::optional<Tensor> result = answer(shared, requests[i]);
      ASSERT_EQ(result.has_value(), expected[i].has_value()) << "request " << i;
      ASSERT_TRUE(!result || identical(*result, *expected[i])) << "request " << i;
    }
  };
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < kCallers; ++caller) {
    callers.emplace_back(call, caller * requests.size() / kCallers);
  }
}

// An empty input and a failed guess that two sizes are equal each compile another program, which
// shares the packed weights. Sizes that do not broadcast fail in the midst of the other runs.
TEST(Concurrency, ShapesChangeAndSomeRunsFail) {
  onnx::Graph graph{.nodes = {node("MatMul", {"a", "w"}, "product"),
                              node("Add", {"product", "b"}, "sum"), node("Softmax", {"sum"}, "y")},
                    .initializers = {{"w", random_floats({kWidth, kWidth})}},
                    .inputs = {input("a", DType::kFloat32, {-1, kWidth}),
                               input("b", DType::kFloat32, {-1, kWidth})}};
  std::vector<Request> requests;
  for (const int64_t rows : {3, 0, 1, 300}) {
    for (const int64_t others : {3, 0, 1, 300}) {
      requests.push_back({random_floats({rows, kWidth}), random_floats({others, kWidth})});
    }
  }
  expect_same_as_alone(std::move(graph), requests);
}

// There are more lists of axes than programs are kept, so some are dropped while they run.
TEST(Concurrency, DeferredNodesCompileAndAreEvicted) {
  onnx::Graph graph{.nodes = {node("ReduceSum", {"x", "axes"}, "sum"), node("Tanh", {"sum"}, "y")},
                    .inputs = {input("x", DType::kFloat32, {2, 2, 2, 2, 2, 2}),
                               input("axes", DType::kInt64, {-1})}};
  std::vector<Request> requests;
  for (int set = 1; set < 48; ++set) {
    Ints axes;
    for (int axis = 0; axis < 6; ++axis) {
      if ((set >> axis & 1) != 0) axes.push_back(axis);
    }
    requests.push_back({random_floats(Ints(6, 2)), Tensor::of({std::ssize(axes)}, axes)});
  }
  expect_same_as_alone(std::move(graph), requests);
}

TEST(Concurrency, ConvolutionsShareThePool) {
  onnx::Graph graph{.nodes = {node("Conv", {"x", "w"}, "image"), node("Relu", {"image"}, "y")},
                    .initializers = {{"w", random_floats({32, 32, 3, 3})}},
                    .inputs = {input("x", DType::kFloat32, {1, 32, -1, -1})}};
  std::vector<Request> requests;
  for (const int64_t size : {3, 20, 7, 26})
    requests.push_back({random_floats({1, 32, size, size})});
  expect_same_as_alone(std::move(graph), requests);
}

TEST(Concurrency, RecurrentStepsRunInLockstep) {
  constexpr int64_t kUnits = 256;
  onnx::Node lstm = node("LSTM", {"x", "w", "r"}, "y");
  lstm.attributes = {
      {.name = "hidden_size", .kind = onnx::Attribute::Kind::kInt, .ints = {kUnits}}};
  onnx::Graph graph{.nodes = {lstm},
                    .initializers = {{"w", random_floats({1, 4 * kUnits, 4})},
                                     {"r", random_floats({1, 4 * kUnits, kUnits})}},
                    .inputs = {input("x", DType::kFloat32, {-1, 1, 4})}};
  std::vector<Request> requests;
  for (const int64_t steps : {1, 12, 5}) requests.push_back({random_floats({steps, 1, 4})});
  expect_same_as_alone(std::move(graph), requests);
}

TEST(Concurrency, SessionsLoadAtOnce) {
  const onnx::Model model{.ir_version = 11,
                          .opsets = {{"", 23}},
                          .graph = {.nodes = {node("MatMul", {"x", "w"}, "y")},
                                    .initializers = {{"w", random_floats({kWidth, kWidth})}},
                                    .inputs = {input("x", DType::kFloat32, {-1, kWidth})},
                                    .outputs = {{"y"}}}};
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < kCallers; ++caller) {
    callers.emplace_back(
        [&] { EXPECT_TRUE(answer(Session(model, {.threads = 2}), {random_floats({2, kWidth})})); });
  }
}

}  // namespace
}  // namespace azl
