#include "ir/node.h"

#include "base/error.h"

namespace azl {

const Node& Value::node() const {
  AZL_ASSERT(node_ != nullptr);
  return *node_;
}

Graph& Value::graph() const {
  return node().graph();
}

const Type& Value::type() const {
  return node().types()[index_];
}

bool Value::is_constant() const {
  return node_ != nullptr && node_->is_constant();
}

bool Value::has_one_use() const {
  return node().use_count(index_) <= 1;
}

Value Value::operand(size_t i) const {
  return node().input(i);
}

size_t ValueHash::operator()(Value value) const {
  return value ? hash_combine(value.node().id() + 1, value.index()) : 0;
}

std::string to_string(Value value) {
  return value ? to_string(value.type()) : "nothing";
}

Values Node::outputs() const {
  Values values;
  values.reserve(types_.size());
  for (size_t i = 0; i < types_.size(); ++i) values.push_back(output(i));
  return values;
}

std::string origin_text(const Origin& origin) {
  return origin.empty() ? "" : formatted("{} \"{}\"", origin[0]->op_type, origin[0]->name);
}

}  // namespace azl
