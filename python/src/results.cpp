#include <set>

#include "bindings.h"
#include "estimate/families/key_spellings.h"
#include "keywords.h"
#include "operations/file_kind.h"
#include "operations/inputs.h"
#include "pipeplan/pipeplan.h"
#include "runtimes/pytorch/send_limit.h"

namespace pipeplan::python {
namespace {

using namespace py::literals;

// Plain data crosses as the fields of the package's dataclasses.

py::dict fields_of(const Figures& figures) {
  py::dict fields("devices"_a = figures.devices, "microbatches"_a = figures.microbatches, "blocks"_a = figures.blocks,
                  "makespan"_a = figures.makespan, "bubble"_a = figures.bubble, "span_bubble"_a = figures.span_bubble,
                  "peak_memory"_a = py::tuple(py::cast(figures.peak_memory)), "lower_bound"_a = figures.lower_bound,
                  "optimal"_a = figures.optimal);
  if (!figures.microbatch_order.empty()) fields["microbatch_order"] = py::tuple(py::cast(figures.microbatch_order));
  return fields;
}

py::list findings_of(const Report& report) {
  py::list findings;
  for (const Finding& finding : report.findings) {
    py::dict fields("rule"_a = info(finding.rule).name, "severity"_a = to_string(finding.severity),
                    "message"_a = finding.message, "time"_a = finding.time, "text"_a = finding_text(report, finding));
    if (finding.device) fields["device"] = static_cast<std::uint32_t>(*finding.device);
    if (finding.place) {
      fields["line"] = finding.place->line;
      fields["column"] = finding.place->column;
    }
    findings.append(fields);
  }
  return findings;
}

py::list blocks_of(const Schedule& schedule) {
  const Workload& workload = schedule.workload();
  std::vector<py::str> names;
  for (const Op& op : workload.ops()) names.emplace_back(op.name);
  py::list blocks;
  for (const TimedBlock& block : schedule.blocks()) {
    blocks.append(py::make_tuple(names[block.op], block.microbatch, workload.time_scale().value(block.start),
                                 workload.time_scale().value(schedule.timetable().end(block))));
  }
  return blocks;
}

/// A stage is where its forward op is.
py::list stages_of(const WorkloadSpec& workload) {
  py::list stages;
  for (const OpSpec& op : workload.ops) {
    if (op.kind != OpKind::forward) continue;
    const std::vector<std::uint32_t> devices(op.devices.begin(), op.devices.end());
    stages.append(py::make_tuple(op.stage, py::tuple(py::cast(devices)), py::tuple(py::cast(op.layers))));
  }
  return stages;
}

WorkloadSpec workload_of(const Plan& plan) {
  WorkloadSpec workload = plan.schedule.value().workload().spec();
  workload.microbatches = plan.figures.microbatches;
  for (OpSpec& op : workload.ops) op.offset.reset();
  return workload;
}

/// The stages that run an input gradient apart from its weight gradient.
std::set<std::uint32_t> split_stages(const Plan& plan) {
  std::set<std::uint32_t> stages;
  for (const TimedBlock& block : plan.schedule.value().blocks()) {
    const Op& op = plan.schedule->workload().op(block.op);
    if (op.kind == OpKind::backward_input && block.join != Join::backward) stages.insert(op.stage);
  }
  return stages;
}

using ConfigTuples = std::vector<std::tuple<std::string, std::int64_t, bool>>;

/// Returns the note of review_defaulted_keys. Throws Error for a misspelling.
std::string review_config_keys(const ConfigTuples& unread, const ConfigTuples& defaulted) {
  const auto make_entries = [](const ConfigTuples& tuples) {
    std::vector<ConfigEntry> entries;
    for (const auto& [key, value, is_derived] : tuples) entries.push_back({key, value, is_derived});
    return entries;
  };
  const auto review = review_defaulted_keys(make_entries(unread), make_entries(defaulted));
  if (!review) throw Error(review.error().message);
  return *review;
}

PictureOptions picture_options(const py::kwargs& given) {
  Keywords keywords(given);
  return {keywords.count("width").value_or(PictureOptions().width), keywords.toggle("critical_path")};
}

/// Left without a __reduce__, pybind11 aborts the process when pickle's oldest protocols meet one of its objects.
template <typename Result>
py::class_<Result> unpicklable_class(py::module_& module, const char* name) {
  return py::class_<Result>(module, name).def("__reduce__", [](const Result& /*self*/) {
    throw py::type_error("of pipeplan's results, only a Plan, a Workload and plain data can be pickled");
  });
}

/// What restore_plan takes. A search may have proved a better bound than the schedule's file lets one work out.
py::tuple reduce_plan(const Plan& plan) {
  return py::make_tuple(py::type::of<Plan>(), py::make_tuple(to_text(plan.schedule.value()),
                                                             plan.figures.lower_bound.to_string(), plan.notes));
}

/// A pickle whose file is of version 1 or 2 has the feed order beside that file.
Plan restore_plan(std::string file, const std::string& bound, std::vector<std::string> notes,
                  std::vector<std::uint32_t> microbatch_order) {
  Schedule schedule = convert(Source("<plan>", std::move(file))).schedule.value();
  if (!microbatch_order.empty()) schedule = with_feed_order(schedule, std::move(microbatch_order));
  Plan plan = plan_of(schedule, schedule.workload().time_scale().ticks(Decimal::parse(bound)));
  plan.notes = std::move(notes);
  return plan;
}

/// `kind` names the size limit: "workload", "model", "hardware" or "launch".
Source read_source(const std::string& path, std::string_view kind) {
  if (kind == "workload") return read_workload_source(path);
  return Source::read(path, kind == "model"      ? limits::model_file
                            : kind == "hardware" ? limits::hardware_file
                                                 : limits::launch_file);
}

void bind_files(py::module_& module) {
  unpicklable_class<Source>(module, "Source")
      .def(py::init<std::string, std::string>())
      .def("utf8", [](const Source& source) { return py::bytes(source.text()); })
      .def_static("read", &read_source, WithoutGil())
      .def_static("read_schedule", &read_schedule_source, WithoutGil());
  unpicklable_class<WorkloadSpec>(module, "Workload")
      .def(py::init(&read_workload))
      .def("op_count", [](const WorkloadSpec& workload) { return workload.ops.size(); })
      .def("text", [](const WorkloadSpec& workload) { return to_text(workload); });
  unpicklable_class<NamedSchedule>(module, "NamedSchedule");
  module.def("review_config_keys", review_config_keys);
  module.def("write_file", &save_text, WithoutGil());
}

void bind_plan(py::module_& module) {
  const auto text = [](const Plan& plan, const std::string& to) {
    return to_text(plan.schedule.value(), find_format(to).format);
  };
  const auto write = [](const Plan& plan, const std::string& path, const std::optional<std::string>& to) {
    const Format format = to ? find_format(*to).format : format_for_path(path);
    save(plan.schedule.value(), path, format);
    return export_notes(plan.schedule.value(), format);
  };
  py::class_<Plan>(module, "Plan")
      .def(py::init(&restore_plan), "file"_a, "bound"_a, "notes"_a, "order"_a = std::vector<std::uint32_t>())
      .def("__reduce__", reduce_plan)
      .def_readonly("status", &Plan::status)
      .def_readonly("message", &Plan::message)
      .def_readonly("notes", &Plan::notes)
      .def("findings", [](const Plan& plan) { return findings_of(plan.report); })
      .def("figures", [](const Plan& plan) { return fields_of(plan.figures); })
      .def("blocks", [](const Plan& plan) { return blocks_of(plan.schedule.value()); })
      .def("stages", [](const Plan& plan) { return stages_of(plan.schedule.value().workload().spec()); })
      .def("workload", workload_of)
      .def("split_stages", split_stages)
      .def("get_max_outstanding_sends",
           [](const Plan& plan) { return get_max_outstanding_sends(plan.schedule.value()); })
      .def("named",
           [](const Plan& plan, std::string name) { return NamedSchedule{plan.schedule.value(), std::move(name)}; })
      .def("terminal_text", [](const Plan& plan) { return terminal_text(plan.schedule.value(), plan.figures); })
      .def("view", [](const Plan& plan) { return view_of(plan.schedule.value(), plan.figures); })
      .def("text", text, WithoutGil())
      .def("save", write, WithoutGil());
}

void bind_view(py::module_& module) {
  unpicklable_class<View>(module, "View")
      .def_readwrite("title", &View::title)
      .def("findings", [](const View& view) { return findings_of(view.report); })
      .def("drawable", [](const View& view) { return view.timetable != nullptr; })
      .def("json", [](const View& view) { return to_json(view); })
      .def("terminal_text", [](const View& view) { return terminal_text(view); })
      .def("svg", [](const View& view, const py::kwargs& given) { return to_svg(view, picture_options(given)); })
      .def("html", [](const View& view, const py::kwargs& given) { return to_html(view, picture_options(given)); })
      .def("save", [](const View& view, const std::string& path, const py::kwargs& given) {
        save_picture(view, path, picture_options(given));
      });
}

void bind_checked(py::module_& module) {
  const auto files = [](const CheckedFiles& checked) {
    py::list rows;
    for (const CheckedFile& file : checked.files) {
      rows.append(py::make_tuple(py::bytes(file.report.path), file.report.format, file.report.valid(),
                                 findings_of(file.report), file.figures ? fields_of(*file.figures) : py::dict()));
    }
    return rows;
  };
  unpicklable_class<CheckedFiles>(module, "CheckedFiles")
      .def("files", files)
      .def("passes", &CheckedFiles::passes)
      .def("text", [](const CheckedFiles& checked, const std::string& format, bool strict) {
        return find_report_format(format).write(checked, {.strict = strict});
      });
}

void bind_partition(py::module_& module) {
  unpicklable_class<Partition>(module, "Partition")
      .def_readonly("status", &Partition::status)
      .def_readonly("message", &Partition::message)
      .def_readonly("notes", &Partition::notes)
      .def_readonly("kind", &Partition::kind)
      .def_readonly("chunks", &Partition::chunks)
      .def_readonly("workload", &Partition::workload)
      .def_readonly("plan", &Partition::plan)
      .def_readonly("makespan", &Partition::makespan)
      .def_readonly("even_split_makespan", &Partition::even_split_makespan)
      .def_readonly("peak_memory", &Partition::peak_memory)
      .def_readonly("optimal", &Partition::optimal)
      .def_readonly("parameters", &Partition::parameters)
      .def_readonly("microbatch_size", &Partition::microbatch_size)
      .def_readonly("recomputed", &Partition::recomputed)
      .def("stages", [](const Partition& split) { return stages_of(split.workload); })
      .def("terminal_text", [](const Partition& split) { return terminal_text(split); })
      .def("export_notes",
           [](const Partition& split, const std::string& to) { return export_notes(split, find_partition_format(to)); })
      .def("text",
           [](const Partition& split, const std::string& to) { return to_text(split, find_partition_format(to)); });
}

void bind_run_plans(py::module_& module) {
  unpicklable_class<ModelLayers>(module, "ModelLayers").def(py::init<const Source&>());
  unpicklable_class<RunPlans>(module, "RunPlans")
      .def_readonly("status", &RunPlans::status)
      .def_readonly("message", &RunPlans::message)
      .def_readonly("notes", &RunPlans::notes)
      .def("json", [](const RunPlans& plans) { return to_json(plans); })
      .def("terminal_text", [](const RunPlans& plans) { return terminal_text(plans); })
      .def("save", save_launch);
}

void bind_calibration(py::module_& module) {
  unpicklable_class<Calibration>(module, "Calibration")
      .def_readonly("workload", &Calibration::workload)
      .def_readonly("replayed", &Calibration::replayed)
      .def_readonly("optimized", &Calibration::optimized)
      .def_readonly("steps", &Calibration::steps)
      .def_readonly("measured_makespan", &Calibration::measured_makespan)
      .def_readonly("balanced_makespan", &Calibration::balanced_makespan)
      .def_readonly("causes", &Calibration::causes)
      .def_readonly("warnings", &Calibration::warnings)
      .def_readonly("notes", &Calibration::notes)
      .def("bottleneck", [](const Calibration& result) { return static_cast<std::uint32_t>(result.bottleneck); })
      .def("terminal_text", [](const Calibration& result) { return terminal_text(result); });
}

void bind_comparison(py::module_& module) {
  const auto rows = [](const Comparison& comparison) {
    py::list all;
    for (const ComparisonRow& row : comparison.rows) {
      all.append(py::make_tuple(py::bytes(row.name), Plan{.schedule = row.schedule, .figures = row.figures}, row.fits,
                                &row == comparison.recommended()));
    }
    return all;
  };
  const auto findings = [](const Comparison& comparison) {
    py::list all;
    for (const Report& report : comparison.invalid) all += findings_of(report);
    return all;
  };
  unpicklable_class<Comparison>(module, "Comparison")
      .def_readonly("warnings", &Comparison::warnings)
      .def_readonly("notes", &Comparison::notes)
      .def("rows", rows)
      .def("findings", findings)
      .def("terminal_text", [](const Comparison& comparison) { return terminal_text(comparison); })
      .def("json", [](const Comparison& comparison) { return to_json(comparison); })
      .def("html", [](const Comparison& comparison) { return to_html(comparison); });
}

}  // namespace

void bind_results(py::module_& module) {
  py::enum_<Status>(module, "Status")
      .value("ok", Status::ok)
      .value("invalid", Status::invalid)
      .value("nothing_fits", Status::nothing_fits);
  bind_files(module);
  bind_view(module);
  bind_plan(module);
  bind_checked(module);
  bind_partition(module);
  bind_run_plans(module);
  bind_calibration(module);
  bind_comparison(module);
}

}  // namespace pipeplan::python
