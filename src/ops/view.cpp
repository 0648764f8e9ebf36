#include "ops/view.h"

namespace azl {

Shape View::parameters() const {
  Shape all = strides;
  all.push_back(offset);
  all.insert(all.end(), shape.begin(), shape.end());
  return all;
}

std::string View::describe() const {
  return formatted("offset {} strides {}", offset, strides);
}

}  // namespace azl
