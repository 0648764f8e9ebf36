#include "arguments.h"

#include <azolla/azolla.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <cmath>

#include "terminal.h"

namespace azolla::cli {
namespace {

// Converts an option's text, and throws std::invalid_argument with what it should have been.
using Parser = Json (*)(const std::string& text);

Json as_text(const std::string& text) {
  if (text.empty()) throw std::invalid_argument("a name or a path");
  return text;
}

Json as_size(const std::string& text) {
  int64_t size = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, size);
  if (result.ec != std::errc() || result.ptr != end || size < 0) {
    throw std::invalid_argument("a whole number, 0 or more");
  }
  return size;
}

Json as_count(const std::string& text) {
  const int64_t count = as_size(text);
  if (count > INT32_MAX) throw std::invalid_argument("a smaller number");
  return count;
}

Json as_number(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(number) || number < 0) {
    throw std::invalid_argument("a number, 0 or more");
  }
  return number;
}

Json as_bytes(const std::string& text) {
  const size_t unit = text.empty() ? std::string::npos : std::string("KMG").find(text.back());
  if (unit == std::string::npos) return as_size(text);
  return as_count(text.substr(0, text.size() - 1)).get<int64_t>() << 10 * (unit + 1);
}

Json as_shape(const std::string& text) {
  Json shape = Json::array();
  std::istringstream sizes(text);
  for (std::string size; std::getline(sizes, size, ',');) shape.push_back(as_size(size));
  return shape;
}

// Declares one subcommand, whose options are fields of the tool's request.
class Subcommand {
 public:
  Subcommand(CLI::App& app, Command& command, const std::string& tool, const std::string& help,
             void (*print_report)(const Json&), void (*print_event)(const Json&) = nullptr)
      : app_(*app.add_subcommand(tool, help)), request_(command.request) {
    app_.add_flag("--json", command.json, "Print the report as JSON");
    app_.callback([=, &command] {
      command.tool = tool;
      command.print_report = print_report;
      command.print_event = print_event;
    });
  }

  CLI::Option* value(const std::string& flags, const std::string& form, const char* field,
                     Parser parse, const std::string& help) {
    const auto store = [=, &request = request_](const std::string& text) {
      request[field] = parse(text);
    };
    return add(flags, form, help, store);
  }

  // Each use adds an item.
  CLI::Option* list(const std::string& flags, const std::string& form, const char* field,
                    const std::string& help) {
    const auto store = [=, &request = request_](const std::string& text) {
      request[field].push_back(as_text(text));
    };
    return add(flags, form, help, store)->take_all();
  }

  // Each use adds a NAME=VALUE entry. A lone VALUE has the empty name.
  void entries(const std::string& flags, const std::string& form, const char* field, Parser parse,
               const std::string& help) {
    const auto store = [=, &request = request_](const std::string& text) {
      // A path may hold "=" and a number cannot, so only then may the name.
      const size_t equals = parse == as_text ? text.find('=') : text.rfind('=');
      const std::string name = equals == std::string::npos ? "" : text.substr(0, equals);
      if (request[field].contains(name)) throw std::invalid_argument("each name only once");
      request[field][name] = parse(text.substr(equals + 1));
    };
    add(flags, form, help, store)->take_all();
  }

  void flag(const std::string& flags, const char* field, bool value, const std::string& help) {
    app_.add_flag_callback(flags, [=, &request = request_] { request[field] = value; }, help);
  }

  void model() { value("model", "FILE", "model", as_text, "The .onnx file")->required(); }

  void inputs() {
    entries("-i,--input", "NAME=FILE", "inputs", as_text,
            "An input, from a .npy or .pb file; a model's only input needs no name");
  }

  void session_options() {
    value("-t,--threads", "N", "threads", as_count, "Threads to use (default: every core)");
    list("-p,--provider", "NAME", "providers", "A provider to prefer to the CPU");
    flag("--no-optimize", "optimize", false, "Run the graph without rewriting or fusing it");
    value("--memory-limit", "BYTES", "memory_limit", as_bytes,
          "Bound on the tensors of one run; may end in K, M or G");
  }

 private:
  CLI::Option* add(const std::string& flags, const std::string& form, const std::string& help,
                   const std::function<void(const std::string&)>& store) {
    const auto store_each = [=](const CLI::results_t& texts) {
      for (const std::string& text : texts) {
        try {
          store(text);
        } catch (const std::invalid_argument& expected) {
          const std::string name = flags.substr(flags.rfind(',') + 1);
          throw CLI::ValidationError(name + " takes " + expected.what() + ", not \"" + text + "\"");
        }
      }
      return true;
    };
    return app_.add_option(flags, store_each, help)->type_name(form);
  }

  CLI::App& app_;
  Json& request_;
};

void declare_info(CLI::App& app, Command& command) {
  Subcommand info(app, command, "info",
                  "Show a model's signature, operators and weights, and what is unsupported",
                  print_info);
  info.model();
  info.flag("--plan", "plan", true, "Compile the model and show the graph that runs");
  info.entries("--dim", "NAME=N", "dims", as_size, "Fix a named dimension in the plan");
  info.session_options();
}

void declare_run(CLI::App& app, Command& command) {
  Subcommand run(app, command, "run", "Run a model on inputs from files", print_run);
  run.model();
  run.inputs();
  run.value("-o,--output", "DIR", "output_folder", as_text,
            "Write the outputs there as .npy files (default: print their first elements)");
  run.session_options();
}

void declare_bench(CLI::App& app, Command& command) {
  Subcommand bench(app, command, "bench", "Measure a model's latency, load time and peak memory",
                   print_bench, print_bench_event);
  bench.model();
  bench.entries("--dim", "NAME=N", "dims", as_size, "The size of a named dimension (default: 1)");
  bench.entries("--shape", "NAME=N,N,...", "shapes", as_shape, "The whole shape of an input");
  bench.inputs();
  CLI::Option* seconds =
      bench.value("--seconds", "S", "seconds", as_number, "How long to measure (default: 3)");
  bench.value("--runs", "N", "runs", as_count, "Measure this many runs instead")->excludes(seconds);
  bench.value("--warmup", "N", "warmup", as_count, "Unmeasured runs after the first (default: 2)");
  bench.session_options();
}

void declare_test(CLI::App& app, Command& command) {
  Subcommand test(app, command, "test", "Check models against the expected outputs beside them",
                  print_test, print_test_event);
  test.list("folders", "DIR", "folders",
            "Searched for model.onnx with test_data_set_N/{input,output}_K.pb")
      ->required()
      ->expected(1, -1)
      ->allow_extra_args();
  test.value("--rtol", "X", "rtol", as_number,
             "Relative tolerance (default: data.json's, or 1e-3)");
  test.value("--atol", "X", "atol", as_number,
             "Absolute tolerance (default: data.json's, or 1e-7)");
  test.session_options();
}

}  // namespace

std::variant<Command, int> parse_arguments(int count, const char* const* arguments) {
  Command command;
  CLI::App app("Azolla runs ONNX models.", "azolla");
  app.set_version_flag("--version", std::string("azolla ") + azl_version());
  app.require_subcommand(0, 1);
  declare_info(app, command);
  declare_run(app, command);
  declare_bench(app, command);
  declare_test(app, command);
  const Subcommand devices(app, command, "devices",
                           "Show the processor, its instruction set and the providers",
                           print_devices);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const auto chosen = app.get_subcommands();
    const std::string name = chosen.empty() ? "" : chosen[0]->get_name() + " ";
    print_error(std::string(error.what()) + " (see azolla " + name + "--help)");
    return kBadUsage;
  }
  if (!command.tool.empty()) return command;
  std::fputs(app.help().c_str(), stderr);
  return kBadUsage;
}

}  // namespace azolla::cli
