// Values that pass from one run of a model to the next without leaving the runtime.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "session/session.h"

namespace azl {

struct LinkedPrograms;

// Positions in Session::outputs and Session::inputs.
struct StateLink {
  size_t output;
  size_t input;

  bool operator==(const StateLink&) const = default;
};

// One stream of runs, such as one conversation. A session may have many, each used by one thread at
// a time, and must outlive them. An output that extends its input grows in place.
class State {
 public:
  // Each pair is an output's name and the input's that it feeds. With none, every output "present…"
  // feeds the input "past_key_values…" or "past…" with the same ending.
  State(const Session& session, std::span<const std::pair<std::string, std::string>> links);

  const std::vector<StateLink>& links() const;

  // As Session::run, except that output buffers are not taken and linked outputs are left none.
  // A linked input that is given replaces the kept value. One that has neither starts as zeros:
  // empty along an axis that grows, and otherwise as long as other inputs' axes of that name, or 1.
  // After a failed run the state is as it was before.
  void run(std::span<const Datum> inputs, std::span<Datum> outputs, const RunOptions& options = {});

  // A copy of what is kept for a link; none before the first run.
  Datum value(size_t link) const;

  void reset();

 private:
  struct Kept {
    Datum buffer;
    int axis = -1;       // The one along which the buffer has spare room, if any,
    int64_t length = 0;  // and how much of that is in use.
  };

  Kept starting_value(size_t link, std::span<const Datum> inputs) const;

  const LoadedModel* model_;
  const LinkedPrograms* programs_;
  std::vector<Kept> kept_;
};

}  // namespace azl
