// Small ONNX models for tests that have only the public interface.
#pragma once

#include <azolla/azolla.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

namespace azolla::testing {

// A protobuf message of the given fields.
inline std::string field(uint32_t number, const std::string& bytes) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(number, bytes);
  return message;
}

inline std::string field(uint32_t number, int64_t value) {
  std::string message;
  protozero::pbf_writer(message).add_int64(number, value);
  return message;
}

// A vector whose length is called "n".
inline std::string vector_type(azl_dtype dtype) {
  return field(1, field(1, dtype) + field(2, field(1, field(2, "n"))));
}

inline std::string sequence_type(const std::string& element) {
  return field(4, field(1, element));
}

inline std::string map_type(azl_dtype key, const std::string& element) {
  return field(5, field(1, key) + field(2, element));
}

inline std::string optional_type(const std::string& element) {
  return field(9, field(1, element));
}

inline std::string node(const std::string& op_type, const std::vector<std::string>& inputs,
                        const std::string& output) {
  std::string message;
  for (const std::string& name : inputs) message += field(1, name);
  return field(1, message + field(2, output) + field(4, op_type));
}

inline std::string input(const std::string& name, const std::string& type) {
  return field(11, field(1, name) + field(2, type));
}

inline std::string output(const std::string& name, const std::string& type) {
  return field(12, field(1, name) + field(2, type));
}

// `graph` is nodes, inputs and outputs, one after the other.
inline Session load(const std::string& graph, const Options& options = Options()) {
  const std::string metadata = field(14, field(1, "author") + field(2, "Ada"));
  const std::string model = field(1, 10) + field(2, "tests") + field(8, field(2, 21)) +
                            field(7, graph + field(2, "main")) + metadata;
  return Session(model.data(), model.size(), options);
}

// sum = a + b, product = a * b
inline Session load_arithmetic(const Options& options = Options()) {
  const std::string floats = vector_type(AZL_FLOAT32);
  return load(node("Add", {"a", "b"}, "sum") + node("Mul", {"a", "b"}, "product") +
                  input("a", floats) + input("b", floats) + output("sum", floats) +
                  output("product", floats),
              options);
}

// y = x
inline Session load_identity(const std::string& type) {
  return load(node("Identity", {"x"}, "y") + input("x", type) + output("y", type));
}

}  // namespace azolla::testing
