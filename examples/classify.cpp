// Classifies two flowers. Usage: classify_cpp iris.onnx

#include <algorithm>
#include <azolla/azolla.hpp>
#include <cstdio>

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: classify_cpp iris.onnx");

  const azolla::Session session(arguments[1]);
  const float flowers[] = {5.1F, 3.5F, 1.4F, 0.2F, 6.7F, 3.0F, 5.8F, 2.3F};
  const auto outputs = session.run({{"measurements", azolla::Value::borrow(flowers, {2, 4})}});
  const float* probabilities = outputs[0].data<float>();

  const char* species[] = {"setosa", "versicolor", "virginica"};
  for (const float* row : {probabilities, probabilities + 3}) {
    const float* best = std::max_element(row, row + 3);
    std::printf("%s %.2f\n", species[best - row], *best);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
