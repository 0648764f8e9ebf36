/* Classifies two flowers, with the results written straight into the program's own array.
 * Usage: classify_c iris.onnx */

#include <azolla/azolla.h>
#include <stdio.h>
#include <stdlib.h>

static void check(azl_status* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", azl_status_message(status));
  azl_status_release(status);
  exit(EXIT_FAILURE);
}

static void print_best(const float probabilities[3]) {
  const char* species[] = {"setosa", "versicolor", "virginica"};
  int best = 0;
  for (int i = 1; i < 3; ++i) {
    if (probabilities[i] > probabilities[best]) best = i;
  }
  printf("%s %.2f\n", species[best], probabilities[best]);
}

int main(int count, char** arguments) {
  if (count != 2) {
    fputs("usage: classify_c iris.onnx\n", stderr);
    return EXIT_FAILURE;
  }
  azl_session* session = NULL;
  check(azl_session_load_file(arguments[1], NULL, &session));

  const float flowers[2][4] = {{5.1F, 3.5F, 1.4F, 0.2F}, {6.7F, 3.0F, 5.8F, 2.3F}};
  float probabilities[2][3] = {{0}};
  azl_value* input = NULL;
  azl_value* output = NULL;
  check(azl_tensor_borrow(AZL_FLOAT32, (int64_t[]){2, 4}, 2, flowers, &input));
  check(azl_tensor_borrow(AZL_FLOAT32, (int64_t[]){2, 3}, 2, probabilities, &output));

  /* Without names, the inputs and the outputs are in the model's order. */
  const azl_value* inputs[] = {input};
  check(azl_session_run(session, NULL, NULL, inputs, 1, NULL, &output, 1));
  print_best(probabilities[0]);
  print_best(probabilities[1]);

  azl_value_release(output);
  azl_value_release(input);
  azl_session_release(session);
  return EXIT_SUCCESS;
}
