#include <variant>

#include "bindings.h"
#include "keywords.h"
#include "operations/check_flags.h"
#include "operations/inputs.h"
#include "pipeplan/pipeplan.h"
#include "support/text.h"

namespace pipeplan::python {
namespace {

/// Runs Python code for a search that has released the GIL. What that code raises, Ctrl-C's KeyboardInterrupt
/// included, ends the search and is handed back beside its result.
class Interruption {
 public:
  /// The search's `cancelled`.
  std::function<bool()> poll() {
    // Python runs signal handlers on its main thread alone, so a search on any other need not take the GIL.
    const py::module_ threading = py::module_::import("threading");
    const bool gets_signals = threading.attr("current_thread")().is(threading.attr("main_thread")());
    return [this, gets_signals] {
      if (gets_signals) call(handle_signals);
      return !raised_.is_none();
    };
  }

  void call(const std::function<void()>& python_code) {
    if (!raised_.is_none()) return;
    const py::gil_scoped_acquire acquired;
    try {
      python_code();
    } catch (const py::error_already_set& error) {
      raised_ = error.value();
      if (error.trace()) PyException_SetTraceback(raised_.ptr(), error.trace().ptr());
    } catch (const std::exception& error) {
      raised_ = py::handle(PyExc_RuntimeError)(error.what());
    }
  }

  template <typename Result>
  py::tuple beside(Result result) const {
    return py::make_tuple(std::move(result), raised_);
  }

 private:
  static void handle_signals() {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }

  py::object raised_ = py::none();
};

/// Ends the reading of the keywords, and runs the operation without the GIL.
template <typename Operation>
auto carry_out(const Keywords& keywords, Operation operation) {
  keywords.refuse_others();
  const py::gil_scoped_release released;
  return operation();
}

Plan call_generate(const std::string& kind, const py::kwargs& given) {
  Keywords keywords(given);
  const WorkloadOptions run = keywords.run();
  return carry_out(keywords, [&] { return generate(kind, run); });
}

Plan call_convert(const ScheduleInput& input, const py::kwargs& given) {
  Keywords keywords(given);
  const ConvertOptions options{keywords.run(), keywords.toggle("retime"), keywords.toggle("drop_feed_order")};
  return carry_out(keywords, [&] { return convert_document(document_of(input), options); });
}

py::tuple call_optimize(std::optional<ScheduleInput> from, const py::object& progress, const py::kwargs& given) {
  Keywords keywords(given);
  Interruption interruption;
  OptimizeOptions options{.run = keywords.run(),
                          .effort = keywords.count("effort"),
                          .seed = keywords.count("seed", 0).value_or(0),
                          .threads = keywords.count("threads").value_or(0),
                          .from = std::move(from),
                          .reorder = keywords.toggle("reorder"),
                          .cancelled = interruption.poll()};
  if (const std::optional<Decimal> seconds = keywords.number("time_limit")) options.time_limit = seconds->to_double();
  if (!progress.is_none()) {
    options.on_progress = [&](const SearchProgress& state) {
      interruption.call([&] { progress(state.makespan, state.lower_bound, state.done); });
    };
  }
  return interruption.beside(carry_out(keywords, [&] { return optimize(options); }));
}

/// An item is the path of a file or a directory, or a schedule.
CheckedFiles call_check(const std::vector<std::variant<std::string, NamedSchedule>>& items,
                        const std::optional<std::string>& config, const py::kwargs& given) {
  Keywords keywords(given);
  const CheckOptions options = keywords.check_options();
  return carry_out(keywords, [&] {
    if (items.empty()) {
      require_no_flags(options);
      return check_configured(config);
    }
    if (config) throw Error("`config` lists the files to check; leave out either it or them");
    CheckedFiles all;
    for (const auto& item : items) {
      const auto* plan = std::get_if<NamedSchedule>(&item);
      const CheckedFiles checked = plan != nullptr ? CheckedFiles{{check_input(*plan, options)}}
                                                   : check_files({{std::get<std::string>(item)}}, options);
      all.files.insert(all.files.end(), checked.files.begin(), checked.files.end());
      all.skipped += checked.skipped;
    }
    return all;
  });
}

View call_show(const ScheduleInput& input, const py::kwargs& given) {
  Keywords keywords(given);
  const ShowOptions options{keywords.run(), keywords.number("start"), keywords.number("end")};
  return carry_out(keywords, [&] { return show_input(input, options); });
}

py::tuple call_compare(std::vector<ScheduleInput> files, const py::kwargs& given) {
  Keywords keywords(given);
  Interruption interruption;
  const CompareOptions options{.files = std::move(files),
                               .run = keywords.run(),
                               .effort = keywords.count("effort"),
                               .seed = keywords.count("seed", 0).value_or(0),
                               .cancelled = interruption.poll()};
  return interruption.beside(carry_out(keywords, [&] { return compare(options); }));
}

py::tuple call_calibrate(std::vector<std::string> paths) {
  Interruption interruption;
  const CalibrateOptions options{.paths = std::move(paths), .cancelled = interruption.poll()};
  return interruption.beside(carry_out(Keywords(py::dict()), [&] {
    try {
      return calibrate(options);
    } catch (const Error&) {
      if (!options.cancelled()) throw;
      return Calibration();
    }
  }));
}

EstimateOptions estimate_options(Keywords& keywords) {
  const bool largest = keywords.text("microbatch_size") == "max";
  return {.seq_len = keywords.count("seq_len"),
          .microbatch_size = largest ? std::nullopt : keywords.count("microbatch_size"),
          .largest_microbatch = largest,
          .tflops = keywords.number("tflops"),
          .bytes_per_parameter = keywords.number("bytes_per_parameter"),
          .recompute = keywords.text("recompute") == "auto" ? RecomputeMode::as_needed
                       : keywords.toggle("recompute")       ? RecomputeMode::all
                                                            : RecomputeMode::none,
          .mtp_layers = keywords.count("mtp_layers", 0)};
}

py::tuple call_partition(const Source& model, const std::string& kind, const std::string& to,
                         std::vector<std::string> device_names, const py::kwargs& given) {
  Keywords keywords(given);
  Interruption interruption;
  const PartitionOptions options{.kind = kind,
                                 .chunks = keywords.count("chunks"),
                                 .devices = keywords.count("devices"),
                                 .device_names = std::move(device_names),
                                 .microbatches = keywords.count("microbatches"),
                                 .memory_limit = keywords.memory("memory_limit"),
                                 .comm_delay = keywords.number("comm_delay"),
                                 .estimate = estimate_options(keywords),
                                 .format = find_partition_format(to),
                                 .cancelled = interruption.poll()};
  return interruption.beside(carry_out(keywords, [&] { return partition(model, options); }));
}

py::tuple call_plan(const ModelLayers& model, const std::variant<py::bytes, Source>& hardware,
                    std::optional<Source> from, std::optional<bool> sequence_parallel, const py::kwargs& given) {
  Keywords keywords(given);
  Interruption interruption;
  RunPlanOptions options{.gpus = keywords.count("gpus"),
                         .global_batch = keywords.count("global_batch"),
                         .seq_len = keywords.count("seq_len"),
                         .framework = keywords.text("framework"),
                         .tp = keywords.count("tp"),
                         .pp = keywords.count("pp"),
                         .cp = keywords.count("cp"),
                         .ep = keywords.count("ep"),
                         .zero = keywords.count("zero", 0),
                         .sequence_parallel = sequence_parallel,
                         .microbatch_size = keywords.count("microbatch_size"),
                         .kind = keywords.text("kind"),
                         .chunks = keywords.count("chunks"),
                         .layout = keywords.text("layout"),
                         .recompute = keywords.text("recompute"),
                         .attention = keywords.text("attention"),
                         .precision = keywords.text("precision"),
                         .mtp_layers = keywords.count("mtp_layers", 0),
                         .memory_limit = keywords.memory("memory_limit"),
                         .from = std::move(from),
                         .top = keywords.count("top"),
                         .cancelled = interruption.poll()};
  if (const auto* name = std::get_if<py::bytes>(&hardware)) options.hardware = *name;
  if (const auto* file = std::get_if<Source>(&hardware)) options.hardware_file = *file;
  return interruption.beside(carry_out(keywords, [&] { return plan_run(model, options); }));
}

py::dict kind_summaries() {
  py::dict summaries;
  for (const Kind& kind : kinds()) summaries[py::cast(kind.name)] = kind.summary;
  return summaries;
}

}  // namespace

void bind_operations(py::module_& module) {
  module.def("kinds", kind_summaries);
  module.def("generate", call_generate);
  module.def("convert", call_convert);
  module.def("optimize", call_optimize);
  module.def("check", call_check);
  module.def("show", call_show);
  module.def("calibrate", call_calibrate);
  module.def("compare", call_compare);
  module.def("partition", call_partition);
  module.def("plan", call_plan);
}

}  // namespace pipeplan::python
