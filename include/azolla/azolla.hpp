// Azolla's C++ interface: a header-only wrapper of azolla.h, for C++17 and later. It needs no RTTI.
//
//   azolla::Session session("model.onnx");
//   std::vector<float> image(3 * 224 * 224);
//   auto outputs = session.run({{"image", azolla::Value::borrow(image.data(), {1, 3, 224, 224})}});
//   const float* scores = outputs[0].data<float>();
//
// Failures throw azolla::Error. Each class gives its C handle through `get()`.
#ifndef AZOLLA_AZOLLA_HPP
#define AZOLLA_AZOLLA_HPP

#include <azolla/azolla.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace azolla {

/// Any failure.
class Error : public std::runtime_error {
 public:
  Error(azl_code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  /// The kind of failure, such as AZL_INVALID_ARGUMENT.
  azl_code code() const noexcept { return code_; }

 private:
  azl_code code_;
};

namespace detail {

template <auto kRelease>
struct Release {
  template <class T>
  void operator()(T* handle) const noexcept {
    kRelease(handle);
  }
};

template <class T, auto kRelease>
using Handle = std::unique_ptr<T, Release<kRelease>>;

inline std::string take_text(char* text) {
  const Handle<char, azl_text_release> owner(text);
  return text;
}

}  // namespace detail

/// Releases the result of a C function, and throws if it is an error.
inline void check(azl_status* status) {
  if (status == nullptr) return;
  const detail::Handle<azl_status, azl_status_release> owner(status);
  throw Error(azl_status_code(status), azl_status_message(status));
}

/// The element type that the C++ type T stands for, or AZL_UNDEFINED.
template <class T>
inline constexpr azl_dtype kDTypeOf = AZL_UNDEFINED;
// clang-format off
template <> inline constexpr azl_dtype kDTypeOf<float> = AZL_FLOAT32;
template <> inline constexpr azl_dtype kDTypeOf<double> = AZL_FLOAT64;
template <> inline constexpr azl_dtype kDTypeOf<int8_t> = AZL_INT8;
template <> inline constexpr azl_dtype kDTypeOf<int16_t> = AZL_INT16;
template <> inline constexpr azl_dtype kDTypeOf<int32_t> = AZL_INT32;
template <> inline constexpr azl_dtype kDTypeOf<int64_t> = AZL_INT64;
template <> inline constexpr azl_dtype kDTypeOf<uint8_t> = AZL_UINT8;
template <> inline constexpr azl_dtype kDTypeOf<uint16_t> = AZL_UINT16;
template <> inline constexpr azl_dtype kDTypeOf<uint32_t> = AZL_UINT32;
template <> inline constexpr azl_dtype kDTypeOf<uint64_t> = AZL_UINT64;
template <> inline constexpr azl_dtype kDTypeOf<bool> = AZL_BOOL;
template <> inline constexpr azl_dtype kDTypeOf<azl_string> = AZL_STRING;
// clang-format on

/// The sizes of a tensor's axes.
using Dims = std::vector<int64_t>;

/// Where a tensor's elements are. See azl_device.
class Device {
 public:
  /// The host.
  Device() = default;

  explicit Device(const azl_device* device) noexcept : device_(device) {}

  /// `kind` is "cpu", "cuda", "rocm" or "opencl".
  Device(const std::string& kind, int index) {
    check(azl_device_find(kind.c_str(), index, &device_));
  }

  bool is_host() const noexcept { return device_ == nullptr; }
  std::string kind() const { return azl_device_kind(device_); }
  int index() const noexcept { return azl_device_index(device_); }

  /// Its queue, as DLPack numbers streams.
  intptr_t stream() const noexcept { return azl_device_stream(device_); }

  /// Has another stream wait for the work that is now queued.
  void make_wait(intptr_t stream) const { check(azl_device_make_wait(device_, stream)); }

  /// Waits for the work that is queued.
  void synchronize() const { check(azl_device_synchronize(device_)); }

  /// The C handle.
  const azl_device* get() const noexcept { return device_; }

 private:
  const azl_device* device_ = nullptr;
};

/// A tensor, a sequence, a map or an empty optional. Copies share the elements.
class Value {
 public:
  /// An empty optional.
  Value() = default;

  /// Takes over a reference to a C value.
  explicit Value(azl_value* value) noexcept : handle_(value) {}

  Value(const Value& other) noexcept : handle_(azl_value_retain(other.get())) {}
  Value(Value&&) noexcept = default;
  Value& operator=(Value other) noexcept {
    handle_.swap(other.handle_);
    return *this;
  }

  /// A tensor over the caller's memory, which must stay valid while the tensor is used.
  static Value borrow(azl_dtype dtype, const void* data, const Dims& dims, Device device = {}) {
    azl_value* tensor = nullptr;
    check(azl_tensor_borrow_on(device.get(), dtype, dims.data(), dims.size(), data, &tensor));
    return Value(tensor);
  }

  template <class T>
  static Value borrow(const T* data, const Dims& dims, Device device = {}) {
    return borrow(dtype_of<T>(), data, dims, device);
  }

  /// A numeric tensor that owns uninitialised memory.
  static Value allocate(azl_dtype dtype, const Dims& dims, Device device = {}) {
    azl_value* tensor = nullptr;
    check(azl_tensor_allocate(device.get(), dtype, dims.data(), dims.size(), &tensor));
    return Value(tensor);
  }

  /// A tensor that owns a copy of `data`, or zeros if that is null.
  static Value copy(azl_dtype dtype, const void* data, const Dims& dims) {
    azl_value* tensor = nullptr;
    check(azl_tensor_create(dtype, dims.data(), dims.size(), data, &tensor));
    return Value(tensor);
  }

  template <class T>
  static Value copy(const T* data, const Dims& dims) {
    return copy(dtype_of<T>(), data, dims);
  }

  /// A string tensor that owns a copy of `strings`, which has one for each element.
  static Value from_strings(const std::vector<std::string_view>& strings, const Dims& dims) {
    std::vector<azl_string> elements;
    elements.reserve(strings.size());
    for (const std::string_view text : strings) elements.push_back({text.data(), text.size()});
    if (copy(AZL_UINT8, nullptr, dims).count() != elements.size()) {
      throw Error(AZL_INVALID_ARGUMENT, "the number of strings does not match the shape");
    }
    return copy(elements.data(), dims);
  }

  /// A sequence of `items`.
  static Value sequence(const std::vector<Value>& items) {
    std::vector<const azl_value*> handles;
    handles.reserve(items.size());
    for (const Value& item : items) handles.push_back(item.get());
    azl_value* sequence = nullptr;
    check(azl_sequence_create(handles.data(), handles.size(), &sequence));
    return Value(sequence);
  }

  /// A map, from two one-dimensional tensors of equal length.
  static Value map(const Value& keys, const Value& values) {
    azl_value* map = nullptr;
    check(azl_map_create(keys.get(), values.get(), &map));
    return Value(map);
  }

  /// What the value is.
  azl_kind kind() const noexcept { return azl_value_kind(get()); }

  /// A tensor's element type.
  azl_dtype dtype() const noexcept { return azl_tensor_dtype(get()); }

  /// A tensor's sizes.
  Dims dims() const {
    const int64_t* first = azl_tensor_dims(get());
    return Dims(first, first + azl_tensor_rank(get()));
  }

  /// A tensor's number of elements.
  size_t count() const noexcept { return azl_tensor_count(get()); }

  /// Where a tensor's elements are.
  Device device() const noexcept { return Device(azl_tensor_device(get())); }

  /// Fills a numeric tensor from another of its type and shape, wherever the two are.
  void copy_from(const Value& source) const { check(azl_tensor_copy(source.get(), get())); }

  /// A copy of a numeric tensor on a device.
  Value copy_to(Device device) const {
    Value copy = allocate(dtype(), dims(), device);
    copy.copy_from(*this);
    return copy;
  }

  /// A tensor's elements, whatever their type.
  void* raw_data() const noexcept { return azl_tensor_data(get()); }

  /// A tensor's elements. Throws if they are not of type T.
  template <class T>
  T* data() const {
    if (dtype() != dtype_of<T>()) {
      const std::string wanted = azl_dtype_name(dtype_of<T>());
      const std::string actual = kind() == AZL_KIND_TENSOR ? azl_dtype_name(dtype()) : "no tensor";
      throw Error(AZL_INVALID_ARGUMENT, "asked for " + wanted + ", but the value holds " + actual);
    }
    return static_cast<T*>(raw_data());
  }

  /// A string tensor's elements, which live as long as the value.
  std::vector<std::string_view> strings() const {
    const azl_string* elements = data<azl_string>();
    std::vector<std::string_view> views(count());
    for (size_t i = 0; i < views.size(); ++i) {
      views[i] = {elements[i].data, static_cast<size_t>(elements[i].size)};
    }
    return views;
  }

  /// A sequence's items.
  std::vector<Value> items() const {
    if (kind() != AZL_KIND_SEQUENCE) throw Error(AZL_INVALID_ARGUMENT, "the value is no sequence");
    std::vector<Value> items(azl_sequence_count(get()));
    for (size_t i = 0; i < items.size(); ++i) {
      azl_value* item = nullptr;
      check(azl_sequence_item(get(), i, &item));
      items[i] = Value(item);
    }
    return items;
  }

  /// A map's two tensors.
  std::pair<Value, Value> keys_and_values() const {
    azl_value* keys = nullptr;
    azl_value* values = nullptr;
    check(azl_map_items(get(), &keys, &values));
    return {Value(keys), Value(values)};
  }

  /// The C handle, which this object still owns.
  azl_value* get() const noexcept { return handle_.get(); }

 private:
  template <class T>
  static constexpr azl_dtype dtype_of() {
    static_assert(kDTypeOf<std::remove_const_t<T>> != AZL_UNDEFINED, "T is not an element type");
    return kDTypeOf<std::remove_const_t<T>>;
  }

  detail::Handle<azl_value, azl_value_release> handle_;
};

/// One axis of a declared shape.
struct Dimension {
  int64_t size;      ///< -1 if it is not fixed.
  std::string name;  ///< Empty if it has none.
};

/// What a model declares about a value. It is valid as long as its session.
class Type {
 public:
  explicit Type(const azl_type* type) noexcept : type_(type) {}

  /// As ONNX spells it: "tensor(float)".
  std::string text() const { return type_ != nullptr ? azl_type_text(type_) : ""; }

  /// What kind of value has this type.
  azl_kind kind() const noexcept { return azl_type_kind(type_); }

  /// The type of a tensor's elements, or of a map's keys.
  azl_dtype dtype() const noexcept { return azl_type_dtype(type_); }

  /// The type of a sequence's items, a map's values or an optional's element.
  Type element() const noexcept { return Type(azl_type_element(type_)); }

  /// A tensor's axes, unless their number is not declared.
  std::optional<std::vector<Dimension>> shape() const {
    if (kind() != AZL_KIND_TENSOR || azl_type_rank(type_) < 0) return std::nullopt;
    std::vector<Dimension> axes(static_cast<size_t>(azl_type_rank(type_)));
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const char* name = azl_type_dim_name(type_, axis);
      axes[axis] = {azl_type_dim(type_, axis), name != nullptr ? name : ""};
    }
    return axes;
  }

  /// The C handle.
  const azl_type* get() const noexcept { return type_; }

 private:
  const azl_type* type_;
};

/// An input or an output of a model.
struct ValueInfo {
  std::string name;
  Type type;
  bool has_default;  ///< Whether it is an input that a run may leave out.
};

/// One run of one node of a custom operator. It and its values are valid only during the call.
class Call {
 public:
  explicit Call(azl_call* call) noexcept : call_(call) {}

  size_t input_count() const noexcept { return azl_call_input_count(call_); }
  size_t output_count() const noexcept { return azl_call_output_count(call_); }

  /// An input, which must not be changed. It is empty if it is omitted.
  Value input(size_t index) const noexcept {
    return Value(azl_value_retain(azl_call_input(call_, index)));
  }

  /// An attribute as a tensor. It is empty if the node lacks it.
  Value attribute(const std::string& name) const noexcept {
    return Value(azl_value_retain(azl_call_attribute(call_, name.c_str())));
  }

  void set_output(size_t index, const Value& value) const {
    check(azl_call_set_output(call_, index, value.get()));
  }

  /// The C handle.
  azl_call* get() const noexcept { return call_; }

 private:
  azl_call* call_;
};

/// Computes a custom operator. What it throws fails the run. Many threads may call it at once.
using Operator = std::function<void(const Call&)>;

namespace detail {

inline azl_status* run_operator(void* function, azl_call* call) noexcept {
  try {
    (*static_cast<const Operator*>(function))(Call(call));
    return nullptr;
  } catch (const Error& error) {
    return azl_status_create(error.code(), error.what());
  } catch (const std::exception& error) {
    return azl_status_create(AZL_RUN_FAILED, error.what());
  } catch (...) {
    return azl_status_create(AZL_RUN_FAILED, "the operator threw an exception");
  }
}

}  // namespace detail

/// Keys and their values.
using KeyValues = std::vector<std::pair<std::string, std::string>>;

/// How to load a model. The setters chain, and are described in azolla.h.
class Options {
 public:
  Options() {
    azl_options* options = nullptr;
    check(azl_options_create(&options));
    handle_.reset(options);
  }

  Options& set_threads(int threads) { return apply(azl_options_set_threads(get(), threads)); }
  Options& set_optimize(bool optimize) { return apply(azl_options_set_optimize(get(), optimize)); }

  Options& set_memory_limit(uint64_t bytes) {
    return apply(azl_options_set_memory_limit(get(), bytes));
  }

  Options& set_dim(const std::string& name, int64_t size) {
    return apply(azl_options_set_dim(get(), name.c_str(), size));
  }

  Options& set_denoted_dim(const std::string& denotation, int64_t size) {
    return apply(azl_options_set_denoted_dim(get(), denotation.c_str(), size));
  }

  Options& set_initializer(const std::string& name, const Value& tensor) {
    return apply(azl_options_set_initializer(get(), name.c_str(), tensor.get()));
  }

  Options& set_profiling(bool profiling) {
    return apply(azl_options_set_profiling(get(), profiling));
  }

  Options& add_operator(const std::string& domain, const std::string& name, Operator function) {
    const auto release = [](void* kept) { delete static_cast<Operator*>(kept); };
    return apply(azl_options_add_operator(get(), domain.c_str(), name.c_str(), detail::run_operator,
                                          new Operator(std::move(function)), release));
  }

  Options& set_data_folder(const std::string& folder) {
    return apply(azl_options_set_data_folder(get(), folder.c_str()));
  }

  Options& set_cache_folder(const std::string& folder) {
    return apply(azl_options_set_cache_folder(get(), folder.c_str()));
  }

  Options& add_provider(const std::string& name, const KeyValues& provider_options = {}) {
    apply(azl_options_add_provider(get(), name.c_str()));
    for (const auto& [key, value] : provider_options) {
      apply(azl_options_set_provider_option(get(), name.c_str(), key.c_str(), value.c_str()));
    }
    return *this;
  }

  Options& set_config(const std::string& key, const std::string& value) {
    return apply(azl_options_set_config(get(), key.c_str(), value.c_str()));
  }

  /// The C handle, which this object still owns.
  azl_options* get() const noexcept { return handle_.get(); }

 private:
  Options& apply(azl_status* status) {
    check(status);
    return *this;
  }

  detail::Handle<azl_options, azl_options_release> handle_;
};

/// Controls runs. Many runs may share one at the same time.
class RunOptions {
 public:
  RunOptions() {
    azl_run_options* options = nullptr;
    check(azl_run_options_create(&options));
    handle_.reset(options);
  }

  /// While this is set, runs end with AZL_CANCELLED. Any thread may call it.
  void set_cancelled(bool cancelled) noexcept { azl_run_options_set_cancelled(get(), cancelled); }

  /// The C handle, which this object still owns.
  azl_run_options* get() const noexcept { return handle_.get(); }

 private:
  detail::Handle<azl_run_options, azl_run_options_release> handle_;
};

/// Values with the names of the inputs or outputs that they are for.
using NamedValues = std::vector<std::pair<std::string, Value>>;

namespace detail {

struct Columns {
  explicit Columns(const NamedValues& values) {
    for (const auto& [name, value] : values) {
      names.push_back(name.c_str());
      handles.push_back(value.get());
    }
  }

  std::vector<const char*> names;
  std::vector<azl_value*> handles;
};

// `kRun` is azl_session_run or azl_state_run.
template <auto kRun, class Runner>
std::vector<Value> run_all(Runner* runner, const NamedValues& inputs, size_t output_count,
                           const RunOptions* options) {
  const Columns given(inputs);
  std::vector<Value> results(output_count);
  std::vector<azl_value*> handles(output_count);
  check(kRun(runner, options != nullptr ? options->get() : nullptr, given.names.data(),
             given.handles.data(), inputs.size(), nullptr, handles.data(), output_count));
  for (size_t i = 0; i < output_count; ++i) results[i] = Value(handles[i]);
  return results;
}

}  // namespace detail

/// A loaded model. Many threads may run it at once.
class Session {
 public:
  /// Loads the file at a UTF-8 path.
  explicit Session(const std::string& path, const Options& options = Options()) {
    azl_session* session = nullptr;
    check(azl_session_load_file(path.c_str(), options.get(), &session));
    handle_.reset(session);
  }

  /// Loads a model from a copy of `bytes`.
  Session(const void* bytes, size_t size, const Options& options = Options()) {
    azl_session* session = nullptr;
    check(azl_session_load_bytes(bytes, size, options.get(), &session));
    handle_.reset(session);
  }

  /// The inputs. Those without a default come first.
  std::vector<ValueInfo> inputs() const {
    std::vector<ValueInfo> infos;
    for (size_t i = 0; i < azl_session_input_count(get()); ++i) {
      infos.push_back({azl_session_input_name(get(), i), Type(azl_session_input_type(get(), i)),
                       i >= azl_session_required_input_count(get())});
    }
    return infos;
  }

  /// The outputs.
  std::vector<ValueInfo> outputs() const {
    std::vector<ValueInfo> infos;
    for (size_t i = 0; i < azl_session_output_count(get()); ++i) {
      infos.push_back(
          {azl_session_output_name(get(), i), Type(azl_session_output_type(get(), i)), false});
    }
    return infos;
  }

  /// An output's declared type, with what that leaves open filled in where the graph shows it.
  Type infer_output_type(size_t index) const {
    const azl_type* type = nullptr;
    check(azl_session_infer_output_type(get(), index, &type));
    return Type(type);
  }

  /// The providers in use, in order of preference.
  std::vector<std::string> providers() const {
    std::vector<std::string> names;
    while (const char* name = azl_session_provider(get(), names.size())) names.emplace_back(name);
    return names;
  }

  /// One of the model's fields that azl_session_property lists, such as "producer_name".
  std::string property(const std::string& name) const {
    const char* value = azl_session_property(get(), name.c_str());
    if (value == nullptr) throw Error(AZL_INVALID_ARGUMENT, "a model has no property " + name);
    return value;
  }

  /// The model's own metadata, as keys and values.
  KeyValues metadata() const {
    KeyValues entries;
    while (const char* key = azl_session_metadata_key(get(), entries.size())) {
      entries.emplace_back(key, azl_session_metadata_value(get(), entries.size()));
    }
    return entries;
  }

  /// The graph that runs, one node a line, for a person to read.
  std::string plan() const {
    char* text = nullptr;
    check(azl_session_plan(get(), &text));
    return detail::take_text(text);
  }

  /// Writes the model as an ONNX file. See azl_session_save.
  void save(const std::string& path) const { check(azl_session_save(get(), path.c_str())); }

  /// Stops recording runs, and writes what was recorded as a Chrome trace.
  void end_profiling(const std::string& path) const {
    check(azl_session_end_profiling(get(), path.c_str()));
  }

  /// Runs the model and returns every output, in order.
  std::vector<Value> run(const NamedValues& inputs, const RunOptions* options = nullptr) const {
    return detail::run_all<azl_session_run>(get(), inputs, azl_session_output_count(get()),
                                            options);
  }

  /// Runs the model for the named `outputs`, which may be any values of the main graph. One that
  /// holds a tensor, which must have the result's type and shape, is filled. One that is empty
  /// receives a new value, on `device` if it is a numeric tensor.
  void run(const NamedValues& inputs, NamedValues& outputs, const RunOptions* options = nullptr,
           Device device = {}) const {
    const detail::Columns given(inputs);
    detail::Columns wanted(outputs);
    const std::vector<const azl_device*> devices(device.is_host() ? 0 : outputs.size(),
                                                 device.get());
    check(azl_session_run_to(get(), options != nullptr ? options->get() : nullptr,
                             given.names.data(), given.handles.data(), inputs.size(),
                             wanted.names.data(), wanted.handles.data(), outputs.size(),
                             devices.empty() ? nullptr : devices.data()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].second.get() == nullptr) outputs[i].second = Value(wanted.handles[i]);
    }
  }

  /// The C handle, which this object still owns.
  azl_session* get() const noexcept { return handle_.get(); }

 private:
  detail::Handle<azl_session, azl_session_release> handle_;
};

/// One stream of runs, in which outputs feed the next run's inputs. See azl_state.
class State {
 public:
  /// Each is the name of an output and that of the input which it feeds.
  using Links = std::vector<std::pair<std::string, std::string>>;

  /// With no links, a decoder's "present" outputs feed its "past" inputs.
  explicit State(const Session& session, const Links& links = {}) {
    std::vector<const char*> outputs;
    std::vector<const char*> inputs;
    for (const auto& [output, input] : links) {
      outputs.push_back(output.c_str());
      inputs.push_back(input.c_str());
    }
    azl_state* state = nullptr;
    check(azl_state_create(session.get(), outputs.data(), inputs.data(), links.size(), &state));
    handle_.reset(state);
    output_count_ = azl_session_output_count(session.get()) - this->links().size();
  }

  /// The links in use.
  Links links() const {
    Links pairs;
    while (const char* output = azl_state_output_name(get(), pairs.size())) {
      pairs.emplace_back(output, azl_state_input_name(get(), pairs.size()));
    }
    return pairs;
  }

  /// Runs the model and returns the outputs that are not linked, in order.
  std::vector<Value> run(const NamedValues& inputs, const RunOptions* options = nullptr) {
    return detail::run_all<azl_state_run>(get(), inputs, output_count_, options);
  }

  /// A copy of what is kept for a linked input or output; empty before a run.
  Value value(const std::string& name) {
    azl_value* copy = nullptr;
    check(azl_state_value(get(), name.c_str(), &copy));
    return Value(copy);
  }

  /// Forgets what is kept.
  void reset() { check(azl_state_reset(get())); }

  /// The C handle, which this object still owns.
  azl_state* get() const noexcept { return handle_.get(); }

 private:
  detail::Handle<azl_state, azl_state_release> handle_;
  size_t output_count_ = 0;
};

/// Runs a tool on a JSON request and returns its JSON report. See azl_tool_run.
inline std::string run_tool(const std::string& tool, const std::string& request = "{}",
                            azl_progress progress = nullptr, void* user_data = nullptr) {
  char* report = nullptr;
  check(azl_tool_run(tool.c_str(), request.c_str(), progress, user_data, &report));
  return detail::take_text(report);
}

}  // namespace azolla

#endif  // AZOLLA_AZOLLA_HPP
