#include "io/json_writer.h"
#include "present/reports/writers.h"

namespace pipeplan {

std::string finding_json(const Finding& finding) {
  JsonObject object;
  object.add_string("rule", info(finding.rule).name)
      .add_string("severity", to_string(finding.severity))
      .add_string("message", finding.message);
  if (finding.place) object.add("line", finding.place->line).add("column", finding.place->column);
  if (finding.device) object.add("device", *finding.device);
  if (finding.time) object.add("time", *finding.time);
  if (finding.omitted > 0) object.add("omitted", finding.omitted);
  return object.text();
}

std::string json_report(const CheckedFiles& checked, const ReportOptions& /*options*/) {
  std::vector<std::string> files;
  for (const CheckedFile& file : checked.files) {
    std::vector<std::string> findings;
    findings.reserve(file.report.findings.size());
    for (const Finding& finding : file.report.findings) findings.push_back(finding_json(finding));
    JsonObject object;
    object.add_string("path", file.report.path)
        .add_string("format", file.report.format)
        .add_boolean("valid", file.report.valid());
    if (file.figures) object.add("figures", to_json(*file.figures));
    files.push_back(object.add("findings", json_lines(findings, 6)).lines(4));
  }
  return JsonObject().add("files", json_lines(files, 2)).add("skipped", checked.skipped).lines() + '\n';
}

}  // namespace pipeplan
