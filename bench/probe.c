// Measures the two limits that a model can run into: float32 multiply-adds and memory reads.
//
// `probe THREADS` prints FLOPs a second and bytes a second.
// Build it for the host, with contraction into fused multiply-adds on.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// As many independent chains as the registers hold, which hides the latency of each step.
#if defined(__AVX512F__)
enum { kLanes = 16, kChains = 24 };
#elif defined(__AVX__)
enum { kLanes = 8, kChains = 12 };
#elif defined(__aarch64__)
enum { kLanes = 4, kChains = 24 };
#else
enum { kLanes = 4, kChains = 12 };
#endif

enum { kSteps = 10000000, kStreams = 4, kTrials = 8, kBufferBytes = 1 << 30 };

typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));

typedef struct {
  pthread_t thread;
  const Vector* data;
  size_t count;
  volatile float result;  // Keeps the compiler from dropping the work.
} Task;

static float total(const Vector* vectors, int count) {
  float sum = 0;
  for (int index = 0; index < count * kLanes; ++index) {
    sum += vectors[index / kLanes][index % kLanes];
  }
  return sum;
}

static void* multiply_add(void* argument) {
  Task* task = argument;
  const Vector scale = task->data[0];
  const Vector offset = task->data[1];
  Vector chains[kChains];
  memcpy(chains, task->data + 2, sizeof chains);
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (int chain = 0; chain < kChains; ++chain) chains[chain] = chains[chain] * scale + offset;
  }
  task->result = total(chains, kChains);
  return NULL;
}

// Reads several streams at once, because one does not keep enough misses in flight.
static void* read_memory(void* argument) {
  Task* task = argument;
  const size_t length = task->count / kStreams;
  Vector sums[kStreams] = {{0}};
  for (size_t index = 0; index < length; ++index) {
#pragma GCC unroll 4
    for (int stream = 0; stream < kStreams; ++stream) {
      sums[stream] += task->data[stream * length + index];
    }
  }
  task->result = total(sums, kStreams);
  return NULL;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void require(int condition, const char* message) {
  if (condition) return;
  fprintf(stderr, "probe: %s\n", message);
  exit(EXIT_FAILURE);
}

static double best_seconds(void* (*work)(void*), Task* tasks, int threads) {
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const double start = now();
    for (Task* task = tasks; task < tasks + threads; ++task) {
      require(pthread_create(&task->thread, NULL, work, task) == 0, "cannot start a thread");
    }
    for (Task* task = tasks; task < tasks + threads; ++task) pthread_join(task->thread, NULL);
    const double seconds = now() - start;
    if (trial == 0 || seconds < best) best = seconds;
  }
  return best;
}

int main(int argc, char** argv) {
  const int threads = argc == 2 ? atoi(argv[1]) : 0;
  require(threads > 0, "usage: probe THREADS");
  Vector* buffer = aligned_alloc(sizeof(Vector), kBufferBytes);
  Task* tasks = calloc(threads, sizeof(Task));
  require(buffer && tasks, "out of memory");
  memset(buffer, 0x3f, kBufferBytes);  // Every float is about 0.75, so the chains converge.

  const size_t share = kBufferBytes / sizeof(Vector) / threads;
  for (int index = 0; index < threads; ++index) {
    tasks[index].data = buffer + index * share;
    tasks[index].count = share;
  }
  const double flops = 2.0 * kLanes * kChains * kSteps * threads;
  printf("%g %g\n", flops / best_seconds(multiply_add, tasks, threads),
         kBufferBytes / best_seconds(read_memory, tasks, threads));
  free(tasks);
  free(buffer);
  return EXIT_SUCCESS;
}
