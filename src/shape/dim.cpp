#include "shape/dim.h"
