#include "cpu/kernel_table.h"
#include "cpu/ops/image/kernels.h"
#include "ops/group_moments.h"
#include "ops/pool.h"
#include "ops/resize.h"
#include "ops/vision.h"

namespace azl::cpu {

void add_image_kernels(KernelTable& table) {
  table.push_back({kOpId<Pool>, make_pool});
  table.push_back({kOpId<PoolIndices>, make_pool_indices});
  table.push_back({kOpId<GroupMoments>, make_group_moments});
  table.push_back({kOpId<Fold>, make_fold});
  table.push_back({kOpId<Resize>, make_resize});
  table.push_back({kOpId<SamplePoints>, make_sample_points});
  table.push_back({kOpId<PoolRegions>, make_pool_regions});
  table.push_back({kOpId<SuppressBoxes>, make_suppress_boxes});
}

}  // namespace azl::cpu
