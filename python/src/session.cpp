#include "session.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <cstring>
#include <memory_resource>

#include "values.h"

namespace azolla::python {
namespace {

using namespace nb::literals;

class InterruptibleRunOptions {
 public:
  InterruptibleRunOptions() { azl_run_options_set_stop_check(get(), handle_signals, nullptr); }

  bool terminate() const { return terminate_; }

  void set_terminate(bool terminate) {
    terminate_ = terminate;
    options_.set_cancelled(terminate);
  }

  azl_run_options* get() const { return options_.get(); }

 private:
  RunOptions options_;
  bool terminate_ = false;
};

// The fields of azolla._values.Type.
nb::object describe(Type type) {
  if (type.get() == nullptr) return nb::none();
  nb::object shape = nb::none();
  if (const auto axes = type.shape()) {
    nb::list sizes;
    for (const Dimension& axis : *axes) {
      if (axis.size >= 0) {
        sizes.append(axis.size);
      } else {
        sizes.append(axis.name.empty() ? nb::none() : nb::object(decode(axis.name)));
      }
    }
    shape = sizes;
  }
  return nb::make_tuple(type.text(), type.kind(), type.dtype(), shape, describe(type.element()));
}

nb::list describe(const std::vector<ValueInfo>& infos) {
  nb::list rows;
  for (const ValueInfo& info : infos) {
    rows.append(nb::make_tuple(decode(info.name), describe(info.type), info.has_default));
  }
  return rows;
}

Session load(nb::handle model, const Options& options) {
  if (nb::isinstance<nb::bytes>(model)) {
    const auto bytes = nb::borrow<nb::bytes>(model);
    const std::string_view data(bytes.c_str(), bytes.size());
    const ReleasedGil released;
    return Session(data.data(), data.size(), options);
  }
  const nb::bytes path = encode(model);
  const std::string text(path.c_str(), path.size());
  const ReleasedGil released;
  return Session(text, options);
}

// The name as the C ABI takes it, which is valid as long as `owner` is kept.
const char* name_text(nb::handle name, nb::object& owner) {
  if (!PyUnicode_Check(name.ptr())) throw nb::type_error("a name must be a str");
  if (PyUnicode_IS_COMPACT_ASCII(name.ptr())) {
    const char* text = static_cast<const char*>(PyUnicode_DATA(name.ptr()));
    owner = nb::borrow(name);
    if (std::strlen(text) == static_cast<size_t>(PyUnicode_GET_LENGTH(name.ptr()))) return text;
  }
  // This raises for a null character.
  char* text = nullptr;
  owner = encode(name);
  if (PyBytes_AsStringAndSize(owner.ptr(), &text, nullptr) != 0) throw nb::python_error();
  return text;
}

// The arguments of one call of azl_session_run. Those of a small model stay on the stack.
struct Arguments {
  Arguments() = default;
  Arguments(const Arguments&) = delete;
  ~Arguments() {
    for (azl_value* output : outputs) azl_value_release(output);
  }

  std::array<std::byte, 1024> stack;
  std::pmr::monotonic_buffer_resource arena{stack.data(), stack.size()};
  std::pmr::vector<Borrowed> borrowed{&arena};
  std::pmr::vector<const azl_value*> inputs{&arena};
  std::pmr::vector<nb::object> name_owners{&arena};
  std::pmr::vector<const char*> output_names{&arena};
  std::pmr::vector<azl_value*> outputs{&arena};
};

class NativeSession {
 public:
  NativeSession(nb::handle model, const Options& options) : session_(load(model, options)) {
    for (const ValueInfo& input : session_.inputs()) {
      input_indices_[decode(input.name)] = input_dtypes_.size();
      const bool is_tensor = input.type.kind() == AZL_KIND_TENSOR;
      input_dtypes_.push_back(is_tensor ? input.type.dtype() : AZL_UNDEFINED);
    }
  }

  const Session& session() const { return session_; }

  nb::object run(nb::handle output_names, nb::handle input_feed,
                 const InterruptibleRunOptions* options) const {
    return run_on<azl_session_run>(session_.get(), azl_session_output_count(session_.get()),
                                   output_names, input_feed, options);
  }

  // `kRun` is azl_session_run or azl_state_run, which gives `output_count` values unless asked.
  template <auto kRun, class Runner>
  nb::object run_on(Runner* runner, size_t output_count, nb::handle output_names,
                    nb::handle input_feed, const InterruptibleRunOptions* options) const {
    Arguments arguments;
    take_inputs(input_feed, arguments);
    choose_outputs(output_names, output_count, arguments);

    azl_status* status = nullptr;
    {
      const auto& names = arguments.output_names;
      const ReleasedGil released;
      status = kRun(runner, (options != nullptr ? *options : default_options_).get(), nullptr,
                    arguments.inputs.data(), arguments.inputs.size(),
                    names.empty() ? nullptr : names.data(), arguments.outputs.data(),
                    arguments.outputs.size());
    }
    if (PyErr_Occurred() != nullptr) {
      azl_status_release(status);
      throw nb::python_error();
    }
    check(status);

    nb::object results = checked(PyList_New(static_cast<Py_ssize_t>(arguments.outputs.size())));
    for (size_t i = 0; i < arguments.outputs.size(); ++i) {
      nb::object result = to_python(Value(std::exchange(arguments.outputs[i], nullptr)));
      PyList_SET_ITEM(results.ptr(), i, result.release().ptr());
    }
    return results;
  }

 private:
  void take_inputs(nb::handle input_feed, Arguments& arguments) const {
    const nb::object feed = PyDict_CheckExact(input_feed.ptr())
                                ? nb::borrow(input_feed)
                                : call(nb::find(this).attr("_as_feed"), {input_feed});
    arguments.inputs.resize(input_dtypes_.size());
    arguments.borrowed.reserve(PyDict_GET_SIZE(feed.ptr()));
    PyObject* name = nullptr;
    PyObject* object = nullptr;
    for (Py_ssize_t cursor = 0; PyDict_Next(feed.ptr(), &cursor, &name, &object) != 0;) {
      const size_t index = input_index(name);
      Borrowed input = borrow_if_plain(object, input_dtypes_[index]);
      if (input.value.get() == nullptr) input = convert(index, nb::borrow(object));
      arguments.inputs[index] = input.value.get();
      arguments.borrowed.push_back(std::move(input));
    }
  }

  size_t input_index(nb::handle name) const {
    PyObject* index = PyDict_GetItem(input_indices_.ptr(), name.ptr());
    if (index != nullptr) return PyLong_AsSize_t(index);

    // The library words the error, with the names that it expected.
    nb::object owner;
    session_.run({{name_text(name, owner), Value()}});
    throw Error(AZL_INVALID_ARGUMENT, "the model has no input of that name");
  }

  Borrowed convert(size_t index, const nb::object& object) const {
    const nb::object value = call(nb::find(this).attr("_convert_input"), {nb::int_(index), object});
    return value.is_none() ? Borrowed{} : nb::cast<const Borrowed&>(value);
  }

  // As in ONNX Runtime, no names mean every output.
  static void choose_outputs(nb::handle names, size_t usual_count, Arguments& arguments) {
    if (PyUnicode_Check(names.ptr())) {
      throw nb::type_error("output_names must be a list, not a str");
    }
    if (!names.is_none()) {
      for (const nb::handle name : names) {
        arguments.output_names.push_back(name_text(name, arguments.name_owners.emplace_back()));
      }
    }
    const size_t named = arguments.output_names.size();
    arguments.outputs.resize(named > 0 ? named : usual_count);
  }

  Session session_;
  InterruptibleRunOptions default_options_;
  nb::dict input_indices_;
  std::vector<azl_dtype> input_dtypes_;
};

State::Links to_links(const nb::dict& links) {
  State::Links pairs;
  for (const auto [output, input] : links) {
    nb::object owners[2];
    pairs.emplace_back(name_text(output, owners[0]), name_text(input, owners[1]));
  }
  return pairs;
}

// The Python subclass holds the session, so that the garbage collector sees the reference.
class NativeState {
 public:
  NativeState(const NativeSession& session, const nb::dict& links)
      : session_(session),
        state_(session.session(), to_links(links)),
        output_count_(session.session().outputs().size() - state_.links().size()) {}

  nb::object run(nb::handle output_names, nb::handle input_feed,
                 const InterruptibleRunOptions* options) {
    return session_.run_on<azl_state_run>(state_.get(), output_count_, output_names, input_feed,
                                          options);
  }

  nb::dict links() const {
    nb::dict pairs;
    for (const auto& [output, input] : state_.links()) pairs[decode(output)] = decode(input);
    return pairs;
  }

  nb::object value(nb::handle name) {
    nb::object owner;
    return to_python(state_.value(name_text(name, owner)));
  }

  void reset() { state_.reset(); }

 private:
  const NativeSession& session_;
  State state_;
  size_t output_count_;
};

void bind_state(nb::module_& module) {
  nb::class_<NativeState>(module, "State")
      .def(nb::init<const NativeSession&, const nb::dict&>())
      .def("run", &NativeState::run, "output_names"_a.none(), "input_feed"_a.none(),
           "run_options"_a.none() = nb::none(),
           "As InferenceSession.run, except that None means the outputs that are not linked.")
      .def_prop_ro("links", &NativeState::links, "The input that each linked output feeds.")
      .def("__getitem__", &NativeState::value,
           "A copy of what is kept for a linked input or output; None before a run.")
      .def("reset", &NativeState::reset, "Forgets what is kept.");
}

constexpr const char* kRunDoc =
    "Runs the model and returns the named outputs, or all of them for None.\n\n"
    "`input_feed` maps input names to values. Many threads may call this at once.";

void bind_options(nb::module_& module) {
  const auto chained = nb::rv_policy::none;
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("set_threads", &Options::set_threads, chained)
      .def("set_optimize", &Options::set_optimize, chained)
      .def("set_cache_folder", &Options::set_cache_folder, chained)
      .def("set_memory_limit", &Options::set_memory_limit, chained)
      .def("set_dim", &Options::set_dim, chained)
      .def("add_provider", &Options::add_provider, chained)
      .def("set_config", &Options::set_config, chained);

  nb::class_<InterruptibleRunOptions>(module, "RunOptions")
      .def(nb::init<>())
      .def_prop_rw("terminate", &InterruptibleRunOptions::terminate,
                   &InterruptibleRunOptions::set_terminate,
                   "While true, runs that were given these options stop and raise Cancelled.");
}

nb::list providers(const NativeSession& self) {
  nb::list names;
  for (const std::string& name : self.session().providers()) names.append(name);
  return names;
}

nb::dict metadata(const NativeSession& self) {
  nb::dict entries;
  for (const auto& [key, value] : self.session().metadata()) entries[decode(key)] = decode(value);
  return entries;
}

}  // namespace

void bind_session(nb::module_& module) {
  bind_options(module);
  using Self = const NativeSession&;
  nb::class_<NativeSession>(module, "Session")
      .def(nb::init<nb::handle, const Options&>())
      .def("run", &NativeSession::run, "output_names"_a.none(), "input_feed"_a.none(),
           "run_options"_a.none() = nb::none(), kRunDoc)
      .def("_native_inputs", [](Self self) { return describe(self.session().inputs()); })
      .def("_native_outputs", [](Self self) { return describe(self.session().outputs()); })
      .def("_native_providers", providers)
      .def("_native_metadata", metadata)
      .def("_native_plan", [](Self self) { return decode(self.session().plan()); })
      .def("_native_property", [](Self self, const std::string& name) {
        return decode(self.session().property(name));
      });
  bind_state(module);
}

}  // namespace azolla::python
