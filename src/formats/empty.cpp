#include "formats/onnx_model.h"
