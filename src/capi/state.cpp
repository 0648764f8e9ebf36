// The C ABI: streams of runs.

#include <algorithm>

#include "capi/arguments.h"
#include "capi/boundary.h"
#include "capi/exclusive.h"

using namespace azl;
using namespace azl::capi;

namespace {

std::shared_ptr<const azl_session> share(const azl_session& session) {
  ++session.references;
  return {const_cast<azl_session*>(&session), azl_session_release};
}

const StateLink* find_link(const azl_state* state, size_t link) {
  return state != nullptr && link < state->state.links().size() ? &state->state.links()[link]
                                                                : nullptr;
}

// Which of the model's outputs a run is asked for.
std::vector<bool> wanted_outputs(const Ports& ports, const char* const* names,
                                 std::span<azl_value*> outputs) {
  std::vector<bool> wanted(ports.count());
  for (size_t position = 0; position < outputs.size(); ++position) {
    wanted[ports.find(names, position)] = true;
    if (outputs[position] != nullptr) {
      fail(ErrorCode::kInvalidArgument, "a run with a state takes no output buffers");
    }
  }
  return wanted;
}

}  // namespace

azl_state::azl_state(const azl_session& owner, const onnx::StringPairs& links)
    : session(share(owner)), state(owner.session, links) {
  for (size_t output = 0; output < owner.outputs.count(); ++output) {
    if (std::ranges::find(state.links(), output, &StateLink::output) != state.links().end())
      continue;
    unlinked_outputs.push_back(owner.outputs.name(output));
  }
}

azl_status* azl_state_create(const azl_session* session, const char* const* output_names,
                             const char* const* input_names, size_t link_count, azl_state** state) {
  return create(state, [&] {
    required(session, "the session");
    onnx::StringPairs links;
    for (size_t link = 0; link < link_count; ++link) {
      const size_t output = session->outputs.find(required(output_names, "the output names"), link);
      const size_t input = session->inputs.find(required(input_names, "the input names"), link);
      links.emplace_back(session->outputs.name(output), session->inputs.name(input));
    }
    return new azl_state(*session, links);
  });
}

void azl_state_release(azl_state* state) {
  delete state;
}

const char* azl_state_output_name(const azl_state* state, size_t link) {
  const StateLink* found = find_link(state, link);
  return found != nullptr ? state->session->outputs.name(found->output) : nullptr;
}

const char* azl_state_input_name(const azl_state* state, size_t link) {
  const StateLink* found = find_link(state, link);
  return found != nullptr ? state->session->inputs.name(found->input) : nullptr;
}

azl_status* azl_state_run(azl_state* state, const azl_run_options* options,
                          const char* const* input_names, const azl_value* const* inputs,
                          size_t input_count, const char* const* output_names, azl_value** outputs,
                          size_t output_count) {
  return guarded([&] {
    const Exclusive exclusive(required(state, "the state")->in_use, "state");
    if (input_count > 0) required(inputs, "the inputs");
    if (output_count > 0) required(outputs, "the outputs");
    if (output_names == nullptr && output_count > state->unlinked_outputs.size()) {
      fail(ErrorCode::kInvalidArgument, "too many outputs: the model has {} that are not linked",
           state->unlinked_outputs.size());
    }
    const azl_session& session = *state->session;
    const char* const* names =
        output_names != nullptr ? output_names : state->unlinked_outputs.data();
    const std::vector<bool> wanted =
        wanted_outputs(session.outputs, names, {outputs, output_count});
    std::vector<Datum> feeds(session.inputs.count());
    arrange(session.inputs, input_names, {inputs, input_count}, feeds);

    std::vector<Datum> results(session.outputs.count());
    RunOptions controls = internal_options(options);
    Profile::Run profiled(session.profile, controls);
    state->state.run(feeds, results, controls);
    const std::vector<StateLink>& links = state->state.links();
    for (size_t link = 0; link < links.size(); ++link) {
      if (wanted[links[link].output]) results[links[link].output] = state->state.value(link);
    }
    hand_over(session.outputs, names, results, {outputs, output_count});
  });
}

azl_status* azl_state_value(azl_state* state, const char* name, azl_value** value) {
  return create(value, [&] {
    const Exclusive exclusive(required(state, "the state")->in_use, "state");
    const std::string_view wanted = required(name, "the name");
    for (size_t link = 0; link < state->state.links().size(); ++link) {
      if (wanted == azl_state_input_name(state, link) ||
          wanted == azl_state_output_name(state, link)) {
        return new_value(state->state.value(link));
      }
    }
    fail(ErrorCode::kInvalidArgument, "the state links no input or output \"{}\"", wanted);
  });
}

azl_status* azl_state_reset(azl_state* state) {
  return guarded([&] {
    const Exclusive exclusive(required(state, "the state")->in_use, "state");
    state->state.reset();
  });
}
