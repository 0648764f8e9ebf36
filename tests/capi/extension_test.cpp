// Custom operators, intermediate values and copies, as C and C++ programs use them.

#include <gtest/gtest.h>

#include "models.h"

namespace azolla::testing {
namespace {

using Floats = std::vector<float>;

Floats floats_of(const Value& tensor) {
  return {tensor.data<float>(), tensor.data<float>() + tensor.count()};
}

// y = -Repeat<times = 2>(x), with "repeated" between the two.
Session load_repeat(const Options& options) {
  const std::string times = field(5, field(1, "times") + field(3, 2) + field(20, 2));
  const std::string repeat =
      field(1, field(1, "x") + field(2, "repeated") + field(4, "Repeat") + field(7, "my") + times);
  const std::string floats = vector_type(AZL_FLOAT32);
  return load(repeat + node("Neg", {"repeated"}, "y") + input("x", floats) + output("y", floats),
              options);
}

NamedValues one_and_two() {
  const float values[] = {1, 2};
  return {{"x", Value::copy(values, {2})}};
}

void repeat(const Call& call) {
  const Floats x = floats_of(call.input(0));
  Floats repeated;
  for (int64_t i = 0; i < *call.attribute("times").data<int64_t>(); ++i) {
    repeated.insert(repeated.end(), x.begin(), x.end());
  }
  call.set_output(0, Value::borrow(repeated.data(), {std::ssize(repeated)}));
}

TEST(CustomOperator, RunsFromCpp) {
  const Session session = load_repeat(Options().add_operator("my", "Repeat", repeat));
  EXPECT_EQ(floats_of(session.run(one_and_two()).at(0)), (Floats{-1, -2, -1, -2}));
}

TEST(CustomOperator, RunsFromCAndIsReleasedOnce) {
  const azl_operator identity = [](void* /*user_data*/, azl_call* call) {
    EXPECT_STREQ(azl_call_attribute_name(call, 0), "times");
    EXPECT_EQ(azl_call_attribute_name(call, 1), nullptr);
    EXPECT_EQ(azl_call_attribute(call, "absent"), nullptr);
    EXPECT_EQ(azl_call_input(call, 1), nullptr);
    return azl_call_set_output(call, 0, azl_call_input(call, 0));
  };
  const auto release = [](void* count) { ++*static_cast<int*>(count); };
  int releases = 0;
  std::optional<Session> session;
  {
    const Options options;
    check(azl_options_add_operator(options.get(), "my", "Repeat", identity, &releases, release));
    session.emplace(load_repeat(options));
  }
  EXPECT_EQ(floats_of(session->run(one_and_two()).at(0)), (Floats{-1, -2}));
  EXPECT_EQ(releases, 0);
  session.reset();
  EXPECT_EQ(releases, 1);

  EXPECT_THROW(
      check(azl_options_add_operator(nullptr, "my", "Repeat", identity, &releases, release)),
      Error);
  EXPECT_EQ(releases, 2);
}

TEST(CustomOperator, FailureNamesTheNode) {
  const auto refuse = [](const Call&) { throw std::runtime_error("not today"); };
  try {
    load_repeat(Options().add_operator("my", "Repeat", refuse)).run(one_and_two());
    ADD_FAILURE() << "the run succeeded";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), AZL_RUN_FAILED);
    EXPECT_STREQ(error.what(), "Repeat \"repeated\": not today");
  }
}

TEST(Session, GivesIntermediateValues) {
  const Session session = load_repeat(Options().add_operator("my", "Repeat", repeat));
  Floats buffer(4);
  NamedValues outputs = {{"repeated", Value::borrow(buffer.data(), {4})}, {"y", {}}};
  session.run(one_and_two(), outputs);
  EXPECT_EQ(buffer, (Floats{1, 2, 1, 2}));
  EXPECT_EQ(floats_of(outputs[1].second), (Floats{-1, -2, -1, -2}));
}

TEST(Device, TheHostIsOne) {
  const Value source = one_and_two()[0].second;
  const Value copy = source.copy_to(Device("cpu", 0));
  EXPECT_EQ(copy.device().kind(), "cpu");
  EXPECT_NE(copy.raw_data(), source.raw_data());
  EXPECT_EQ(floats_of(copy), (Floats{1, 2}));
  EXPECT_THROW(Value::allocate(AZL_FLOAT32, {3}).copy_from(source), Error);
  EXPECT_THROW(Device("abacus", 0), Error);
}

TEST(Options, RefuseAnUnknownProvider) {
  EXPECT_THROW(check(azl_provider_check("AbacusExecutionProvider")), Error);
  EXPECT_THROW(load_arithmetic(Options().add_provider("AbacusExecutionProvider")), Error);
  EXPECT_THROW(check(azl_options_set_provider_option(Options().get(), "CPU", "a", "b")), Error);
}

}  // namespace
}  // namespace azolla::testing
