// Declares a subcommand, whose options are the fields of a request for one of the library's tools.
// Each subcommand has a file of its own, with its options and how its report is printed.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace azolla::cli {

using Json = nlohmann::ordered_json;

// What the command line asks for.
struct Command {
  std::string tool;
  Json request = Json::object();
  bool json = false;
  bool stops_at_events = false;
  void (*print_report)(const Json&) = nullptr;
  void (*print_event)(const Json&) = nullptr;
};

// Converts an option's text, and throws std::invalid_argument with what it should have been.
using Parser = Json (*)(const std::string& text);

Json as_text(const std::string& text);      // Not empty.
Json as_any_text(const std::string& text);  // An entry of this kind must have a name.
Json as_size(const std::string& text);      // A whole number, 0 or more.
Json as_count(const std::string& text);     // The same, up to 2^31 - 1.
Json as_number(const std::string& text);    // 0 or more.
Json as_bytes(const std::string& text);     // "512M"
Json as_shape(const std::string& text);     // "1,3,224,224"
Json as_provider(const std::string& text);  // "NAME" or "NAME:KEY=VALUE,KEY=VALUE"

class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option required() const;
  Option excludes(Option other) const;
  Option one_of(const std::vector<std::string>& choices) const;

  // For a positional list: it takes all the words that are left.
  Option takes_the_rest() const;

 private:
  CLI::Option* option_;
};

class Subcommand {
 public:
  Subcommand(CLI::App& app, Command& command, const std::string& tool, const std::string& help,
             void (*print_report)(const Json&), void (*print_event)(const Json&) = nullptr);

  // `flags` without a dash is a positional argument. `form` names the value in the help.
  Option value(const std::string& flags, const std::string& form, const char* field, Parser parse,
               const std::string& help);

  // Each use adds an item.
  Option list(const std::string& flags, const std::string& form, const char* field, Parser parse,
              const std::string& help);

  // Each use adds a NAME=VALUE entry. A lone VALUE has the empty name.
  Option entries(const std::string& flags, const std::string& form, const char* field, Parser parse,
                 const std::string& help);

  Option flag(const std::string& flags, const char* field, bool value, const std::string& help);

  // For a tool that writes files and sends events often: the first interrupt stops it at its next
  // event, so that it can tidy up.
  void stop_at_events();

  // ---- Options that several subcommands have ----

  void model();
  void model_and_output();  // Also stops at events.
  void inputs();
  void made_up_inputs();  // --dim and --shape, and --input.
  void session_options();

 private:
  Option add(const std::string& flags, const std::string& form, const std::string& help,
             bool repeats, const std::function<void(const std::string&)>& store);

  CLI::App& app_;
  Command& command_;
};

void declare_info(CLI::App& app, Command& command);
void declare_run(CLI::App& app, Command& command);
void declare_bench(CLI::App& app, Command& command);
void declare_test(CLI::App& app, Command& command);
void declare_train(CLI::App& app, Command& command);
void declare_compile(CLI::App& app, Command& command);
void declare_profile(CLI::App& app, Command& command);
void declare_compare(CLI::App& app, Command& command);
void declare_fix_shapes(CLI::App& app, Command& command);
void declare_quantize(CLI::App& app, Command& command);
void declare_devices(CLI::App& app, Command& command);

}  // namespace azolla::cli
