#include <algorithm>
#include <map>

#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "pipeplan/workload_spec.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

using StageLists = std::vector<std::vector<std::size_t>>;

[[noreturn]] void refuse_stage(const StageSpec& stage, std::string_view name, std::string_view why) {
  throw InputError(Rule::syntax, formatted("stage {} {}", quote(name), why), stage.offset);
}

/// The stages that each stage reads.
StageLists resolve_inputs(const std::vector<StageSpec>& stages, const std::vector<std::string>& names) {
  std::map<std::string_view, std::size_t> numbers;
  for (std::size_t s = 0; s < stages.size(); ++s) {
    if (!numbers.emplace(names[s], s).second) refuse_stage(stages[s], names[s], "has the name of an earlier stage");
  }
  StageLists inputs(stages.size());
  for (std::size_t s = 0; s < stages.size(); ++s) {
    if (!stages[s].inputs) {
      if (s > 0) inputs[s].push_back(s - 1);
      continue;
    }
    for (const std::string& input : *stages[s].inputs) {
      const auto found = numbers.find(input);
      if (found == numbers.end()) {
        refuse_stage(stages[s], names[s],
                     formatted("reads an {}", unknown_name("stage", input, {names.begin(), names.end()})));
      }
      if (found->second == s) refuse_stage(stages[s], names[s], "reads its own output; remove it from 'inputs'");
      inputs[s].push_back(found->second);
    }
  }
  return inputs;
}

void require_one_backward(const StageSpec& stage, std::string_view name) {
  if (stage.backward_input.has_value() != stage.backward_weight.has_value()) {
    refuse_stage(stage, name, "needs both 'backward_input' and 'backward_weight', or neither");
  }
  if (stage.backward && stage.backward_input) {
    refuse_stage(stage, name, "has both 'backward' and split backward costs; keep one or the other");
  }
}

}  // namespace

std::vector<OpSpec> expand_stages(const std::vector<StageSpec>& stages) {
  if (stages.size() > limits::ops) {
    throw InputError(Rule::limit, formatted("{} stages exceed the limit of {} ops", stages.size(), limits::ops));
  }
  std::vector<std::string> names;
  for (const StageSpec& stage : stages) {
    names.push_back(stage.name.empty() ? formatted("{}", names.size()) : stage.name);
    require_one_backward(stage, names.back());
  }
  const StageLists inputs = resolve_inputs(stages, names);
  StageLists readers(stages.size());
  for (std::size_t s = 0; s < stages.size(); ++s) {
    for (const std::size_t input : inputs[s]) readers[input].push_back(s);
  }

  std::vector<OpSpec> ops;
  for (std::size_t s = 0; s < stages.size(); ++s) {
    const StageSpec& stage = stages[s];
    const auto add = [&](OpKind kind, Decimal duration, Decimal memory, std::vector<EdgeSpec> after) {
      ops.push_back({formatted("{}.{}", names[s], letter(kind)), kind, static_cast<std::uint32_t>(s), stage.devices,
                     duration, memory, std::move(after),
                     kind == OpKind::forward ? stage.layers : std::vector<std::string>(), stage.offset});
    };
    std::vector<EdgeSpec> activations;
    for (const std::size_t input : inputs[s]) activations.push_back({names[input] + ".F"});
    std::vector<EdgeSpec> gradients{{names[s] + ".F"}};
    for (const std::size_t reader : readers[s]) {
      if (stages[reader].backward) gradients.push_back({names[reader] + ".B"});
      if (stages[reader].backward_input) gradients.push_back({names[reader] + ".I"});
    }

    const Decimal held = stage.backward || stage.backward_input ? stage.memory : Decimal();
    add(OpKind::forward, stage.forward, held, std::move(activations));
    ops.back().recomputed = stage.recomputed;
    if (stage.backward) {
      add(OpKind::backward, *stage.backward, -held, std::move(gradients));
    } else if (stage.backward_input) {
      const Decimal kept = stage.weight_memory.value_or(held);
      add(OpKind::backward_input, *stage.backward_input, kept - held, std::move(gradients));
      add(OpKind::backward_weight, *stage.backward_weight, -kept, {{names[s] + ".I"}});
    }
  }
  return ops;
}

}  // namespace pipeplan
