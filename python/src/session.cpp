#include "session.h"

#include <nanobind/stl/string.h>

#include <array>
#include <memory_resource>

#include "values.h"

namespace azolla::python {
namespace {

using namespace nb::literals;

// Runs Python's signal handlers. If one raises, the exception stays set and the run stops.
int handle_signals(void*) {
  const nb::gil_scoped_acquire gil;
  return PyErr_CheckSignals();
}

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
    const nb::gil_scoped_release released;
    return Session(data.data(), data.size(), options);
  }
  const nb::bytes path = encode(model);
  const std::string text(path.c_str(), path.size());
  const nb::gil_scoped_release released;
  return Session(text, options);
}

// The arguments of one call of azl_session_run. Those of a small model stay on the stack.
struct Call {
  Call(const Call&) = delete;
  Call() = default;
  ~Call() {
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
    Call call;
    take_inputs(input_feed, call);
    choose_outputs(output_names, call);

    PyThreadState* thread = PyEval_SaveThread();
    azl_status* status =
        azl_session_run(session_.get(), (options != nullptr ? *options : default_options_).get(),
                        nullptr, call.inputs.data(), call.inputs.size(),
                        call.output_names.empty() ? nullptr : call.output_names.data(),
                        call.outputs.data(), call.outputs.size());
    PyEval_RestoreThread(thread);
    if (PyErr_Occurred() != nullptr) {
      azl_status_release(status);
      throw nb::python_error();
    }
    check(status);

    nb::object results = checked(PyList_New(static_cast<Py_ssize_t>(call.outputs.size())));
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      nb::object result = to_python(Value(std::exchange(call.outputs[i], nullptr)));
      PyList_SET_ITEM(results.ptr(), i, result.release().ptr());
    }
    return results;
  }

 private:
  void take_inputs(nb::handle input_feed, Call& call) const {
    const nb::object feed = PyDict_CheckExact(input_feed.ptr())
                                ? nb::borrow(input_feed)
                                : nb::find(this).attr("_as_feed")(input_feed);
    call.inputs.resize(input_dtypes_.size());
    call.borrowed.reserve(PyDict_GET_SIZE(feed.ptr()));
    PyObject* name = nullptr;
    PyObject* object = nullptr;
    for (Py_ssize_t cursor = 0; PyDict_Next(feed.ptr(), &cursor, &name, &object) != 0;) {
      const size_t index = input_index(name);
      Borrowed input = borrow_if_plain(object, input_dtypes_[index]);
      if (input.value.get() == nullptr) input = convert(index, nb::borrow(object));
      call.inputs[index] = input.value.get();
      call.borrowed.push_back(std::move(input));
    }
  }

  size_t input_index(nb::handle name) const {
    PyObject* index = PyDict_GetItem(input_indices_.ptr(), name.ptr());
    if (index != nullptr) return PyLong_AsSize_t(index);

    // The library words the error, with the names that it expected.
    const nb::bytes text = encode(nb::str(name));
    session_.run({{text.c_str(), Value()}});
    throw Error(AZL_INVALID_ARGUMENT, "an input's name must be a str");
  }

  Borrowed convert(size_t index, const nb::object& object) const {
    const nb::object value = nb::find(this).attr("_convert_input")(index, object);
    return value.is_none() ? Borrowed{} : nb::cast<const Borrowed&>(value);
  }

  // As in ONNX Runtime, no names mean every output.
  void choose_outputs(nb::handle names, Call& call) const {
    if (PyUnicode_Check(names.ptr()))
      throw nb::type_error("output_names must be a list, not a str");
    if (!names.is_none()) {
      for (const nb::handle name : names) add_output(name, call);
    }
    const size_t named = call.output_names.size();
    call.outputs.resize(named > 0 ? named : azl_session_output_count(session_.get()));
  }

  static void add_output(nb::handle name, Call& call) {
    if (!PyUnicode_Check(name.ptr())) throw nb::type_error("an output's name must be a str");
    if (PyUnicode_IS_COMPACT_ASCII(name.ptr())) {
      call.name_owners.push_back(nb::borrow(name));
      call.output_names.push_back(PyUnicode_AsUTF8(name.ptr()));
    } else {
      call.name_owners.push_back(encode(name));
      call.output_names.push_back(PyBytes_AsString(call.name_owners.back().ptr()));
    }
  }

  Session session_;
  InterruptibleRunOptions default_options_;
  nb::dict input_indices_;
  std::vector<azl_dtype> input_dtypes_;
};

constexpr const char* kRunDoc =
    "Runs the model and returns the named outputs, or all of them for None.\n\n"
    "`input_feed` maps input names to values. Many threads may call this at once.";

void bind_options(nb::module_& module) {
  const auto chained = nb::rv_policy::none;
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("set_threads", &Options::set_threads, chained)
      .def("set_optimize", &Options::set_optimize, chained)
      .def("set_memory_limit", &Options::set_memory_limit, chained)
      .def("set_dim", &Options::set_dim, chained)
      .def("add_provider", &Options::add_provider, chained);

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
}

}  // namespace azolla::python
