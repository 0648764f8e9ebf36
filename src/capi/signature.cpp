// The C ABI: a session's inputs and outputs, and their declared types.

#include "capi/boundary.h"
#include "capi/handles.h"
#include "tools/names.h"

using namespace azl;
using namespace azl::capi;

azl_type::azl_type(const onnx::Type& type)
    : declared(type),
      text(to_string(type)),
      element(type.element ? std::make_unique<azl_type>(*type.element) : nullptr) {}

Ports::Ports(const std::vector<onnx::ValueInfo>& infos, std::string_view noun)
    : infos_(infos), noun_(noun) {
  types_.reserve(infos.size());
  for (const onnx::ValueInfo& info : infos) {
    index_by_name_.emplace(info.name, types_.size());
    types_.emplace_back(info.type);
  }
}

const char* Ports::name(size_t index) const {
  return index < count() ? infos_[index].name.c_str() : nullptr;
}

const azl_type* Ports::type(size_t index) const {
  return index < count() ? &types_[index] : nullptr;
}

size_t Ports::find(const char* const* names, size_t position) const {
  if (names == nullptr) {
    if (position < count()) return position;
    fail(ErrorCode::kInvalidArgument, "too many {}s: the model has {}", noun_, count());
  }
  const std::string_view name = required(names[position], "a name");
  const auto found = index_by_name_.find(name);
  if (found == index_by_name_.end()) tools::no_such_name(noun_, name, infos_);
  return found->second;
}

namespace {

const onnx::Dimension* find_dimension(const azl_type* type, size_t axis) {
  if (type == nullptr || !type->declared.shape) return nullptr;
  return axis < type->declared.shape->size() ? &(*type->declared.shape)[axis] : nullptr;
}

}  // namespace

const char* azl_type_text(const azl_type* type) {
  return type != nullptr ? type->text.c_str() : nullptr;
}

azl_kind azl_type_kind(const azl_type* type) {
  using enum onnx::Type::Kind;
  switch (type != nullptr ? type->declared.kind : kUnknown) {
    case kTensor:
    case kSparseTensor:
      return AZL_KIND_TENSOR;
    case kSequence:
      return AZL_KIND_SEQUENCE;
    case kMap:
      return AZL_KIND_MAP;
    case kOptional:
      return AZL_KIND_OPTIONAL;
    default:
      return AZL_KIND_NONE;
  }
}

azl_dtype azl_type_dtype(const azl_type* type) {
  return static_cast<azl_dtype>(type != nullptr ? type->declared.dtype : DType::kUndefined);
}

const azl_type* azl_type_element(const azl_type* type) {
  return type != nullptr ? type->element.get() : nullptr;
}

int64_t azl_type_rank(const azl_type* type) {
  return type != nullptr && type->declared.shape ? std::ssize(*type->declared.shape) : -1;
}

int64_t azl_type_dim(const azl_type* type, size_t axis) {
  const onnx::Dimension* dimension = find_dimension(type, axis);
  return dimension != nullptr ? dimension->size.value_or(-1) : -1;
}

const char* azl_type_dim_name(const azl_type* type, size_t axis) {
  const onnx::Dimension* dimension = find_dimension(type, axis);
  if (dimension == nullptr || dimension->size || dimension->name.empty()) return nullptr;
  return dimension->name.c_str();
}

size_t azl_session_input_count(const azl_session* session) {
  return session != nullptr ? session->inputs.count() : 0;
}

size_t azl_session_required_input_count(const azl_session* session) {
  return session != nullptr ? session->session.required_input_count() : 0;
}

const char* azl_session_input_name(const azl_session* session, size_t index) {
  return session != nullptr ? session->inputs.name(index) : nullptr;
}

const azl_type* azl_session_input_type(const azl_session* session, size_t index) {
  return session != nullptr ? session->inputs.type(index) : nullptr;
}

size_t azl_session_output_count(const azl_session* session) {
  return session != nullptr ? session->outputs.count() : 0;
}

const char* azl_session_output_name(const azl_session* session, size_t index) {
  return session != nullptr ? session->outputs.name(index) : nullptr;
}

const azl_type* azl_session_output_type(const azl_session* session, size_t index) {
  return session != nullptr ? session->outputs.type(index) : nullptr;
}

azl_status* azl_session_infer_output_type(const azl_session* session, size_t index,
                                          const azl_type** type) {
  return create(type, [&] {
    const std::lock_guard lock(required(session, "the session")->inferring);
    if (!session->inferred_outputs) {
      session->inferred_outputs = std::make_unique<OwnedPorts>(session->session.inferred_outputs());
    }
    return session->inferred_outputs->ports.type(session->outputs.find(nullptr, index));
  });
}
