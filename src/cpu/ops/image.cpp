#include "cpu/kernel_table.h"
#include "cpu/ops/image/kernels.h"
#include "ops/pool.h"
#include "ops/resize.h"

namespace azl::cpu {

void add_image_kernels(KernelTable& table) {
  table.push_back({kOpId<Pool>, make_pool});
  table.push_back({kOpId<PoolIndices>, make_pool_indices});
  table.push_back({kOpId<Resize>, make_resize});
}

}  // namespace azl::cpu
