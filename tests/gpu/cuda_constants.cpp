// Compiles only if providers/gpu/cuda/constants.h agrees with NVIDIA's headers.
#include <cublasLt.h>
#include <cudnn.h>

#include "gpu/cuda/constants.h"

#define AZL_CHECK_CONSTANT(ours, theirs, value) static_assert((theirs) == (value));

AZL_CUBLAS_CONSTANTS(AZL_CHECK_CONSTANT)
AZL_CUDNN_CONSTANTS(AZL_CHECK_CONSTANT)
