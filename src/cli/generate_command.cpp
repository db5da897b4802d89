#include <memory>

#include "cli/shared_flags.h"
#include "pipeplan/generate.h"
#include "support/text.h"

namespace pipeplan::cli {
namespace {

std::string generate_footer() {
  std::string text = "Kinds:\n";
  for (const Kind& kind : kinds())
    append(text, "  {}{}{}\n", kind.name, std::string(16 - kind.name.size(), ' '), kind.summary);
  return text + R"(
Examples:
  pipeplan generate 1f1b --devices 4 --microbatches 8 -o plan.json
  pipeplan generate interleaved --devices 4 --chunks 2 --microbatches 10 -o plan.csv
  pipeplan generate 1f1b --workload schedules/t5.workload.json -o mllm.4stages.sched.json)";
}

Runner declare_generate(Flags& flags) {
  struct Arguments {
    std::string kind;
    WorkloadFlags workload;
    OutputFlags output;
  };
  const auto arguments = std::make_shared<Arguments>();
  flags.required_positional("KIND", arguments->kind, "One of the kinds below, or its class name in PyTorch");
  arguments->workload.declare(flags);
  arguments->output.declare(flags);
  flags.footer(generate_footer());
  return [arguments] {
    arguments->output.validate(arguments->workload);
    return arguments->output.emit(generate(arguments->kind, arguments->workload.options()));
  };
}

const Command generate_command(10, "generate", "Make a schedule of a named kind", declare_generate);

}  // namespace
}  // namespace pipeplan::cli
