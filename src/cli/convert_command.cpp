#include <memory>

#include "cli/shared_flags.h"
#include "pipeplan/convert.h"
#include "pipeplan/formats.h"

namespace pipeplan::cli {
namespace {

Runner declare_convert(Flags& flags) {
  struct Arguments {
    std::string path;
    bool retime = false;
    bool drop_feed_order = false;
    WorkloadFlags workload;
    OutputFlags output;
  };
  const auto arguments = std::make_shared<Arguments>();
  flags.required_positional("FILE", arguments->path, "A schedule in any format; - is standard input");
  flags.toggle("--retime", arguments->retime, "Keep the order and time it anew, with the workload's costs");
  flags.toggle("--drop-feed-order", arguments->drop_feed_order,
               "Export a --reorder schedule; your data loader keeps its order");
  arguments->workload.declare(flags);
  arguments->output.declare(flags);
  flags.footer(R"(Examples:
  pipeplan convert plan.json -o plan.csv
  pipeplan convert t5.sched.json --microbatches 256 -o long.json
  pipeplan convert plan.json --retime --forward 3 --backward 5 --json)");
  return [arguments] {
    arguments->output.validate(arguments->workload);
    const ConvertOptions options{arguments->workload.options(), arguments->retime, arguments->drop_feed_order};
    return arguments->output.emit(convert(read_schedule_source(arguments->path), options));
  };
}

const Command convert_command(50, "convert", "Change a schedule's format, extend it, or time it anew", declare_convert);

}  // namespace
}  // namespace pipeplan::cli
