#include <gtest/gtest.h>

#include <random>

#include "helpers/csv.h"
#include "helpers/workloads.h"
#include "pipeplan/kinds.h"
#include "runtimes/cluster.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

cluster::Cells split_cells(const std::string& csv) {
  cluster::Cells cells;
  std::istringstream lines(csv);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream row(line);
    cells.emplace_back();
    for (std::string cell; std::getline(row, cell, ',');) cells.back().push_back(cell);
  }
  return cells;
}

std::string join_cells(const cluster::Cells& cells) {
  std::string csv;
  for (const auto& row : cells) append(csv, "{}\n", join(row, ","));
  return csv;
}

/// Posts each receive as late as its compute and the next receive allow, as a hand-written file would.
void defer_receives(std::vector<std::string>& row) {
  for (std::size_t i = row.size(); i-- > 0;) {
    const cluster::Deed receive = cluster::deeds_of(row[i]).front();
    if (!receive.word.starts_with("RECV")) continue;
    const auto holds_it_back = [&](const cluster::Deed& deed) {
      return deed.word.starts_with("RECV") || (deed.stage == receive.stage && deed.microbatch == receive.microbatch);
    };
    for (std::size_t at = i; at + 1 < row.size() && std::ranges::none_of(cluster::deeds_of(row[at + 1]), holds_it_back);
         ++at) {
      std::swap(row[at], row[at + 1]);
    }
  }
}

/// Puts each send's wait directly after the send, which makes the send blocking.
void advance_send_waits(std::vector<std::string>& row) {
  for (auto wait = row.begin(); wait != row.end(); ++wait) {
    const std::size_t prefix = wait->find("WAIT_SEND");
    if (prefix == std::string::npos) continue;
    const auto send = std::find(row.begin(), wait, std::string(*wait).erase(prefix, std::size("WAIT_") - 1));
    if (send != wait) std::rotate(send + 1, wait, wait + 1);
  }
}

/// One slip of the kind that a hand or a script makes. No row becomes empty.
void mutate(cluster::Cells& cells, std::mt19937& random) {
  const auto any_of = [&](auto& items) { return items.begin() + pick(random, 0, static_cast<int>(items.size()) - 1); };
  std::vector<std::string>& row = *any_of(cells);
  const auto at = any_of(row);
  const std::string cell = *at;  // NOLINT(performance-unnecessary-copy-initialization): the row changes below.
  const auto is_lone_compute = [](const std::string& text) {
    return text.find('_') == std::string::npos && text.back() != 'D';
  };
  const auto next = at + 1 == row.end() ? at : at + 1;
  switch (pick(random, 0, 14)) {
    case 0:
      if (row.size() > 1) row.erase(at);
      break;
    case 1:
      row.insert(any_of(row), cell);
      break;
    case 2: {
      std::vector<std::string>& other = *any_of(cells);
      std::iter_swap(at, any_of(other));
      break;
    }
    case 3:
      if (std::isdigit(cell.back()) != 0) at->back() = static_cast<char>('0' + pick(random, 0, 4));
      break;
    case 4:
      if (next == at || !is_lone_compute(cell) || !is_lone_compute(*next)) break;
      *at = formatted("({};{})OVERLAP_F_B", cell, *next);
      row.erase(next);
      break;
    case 5:
    case 6: {
      const auto to = any_of(row);
      to < at ? std::rotate(to, at, at + 1) : std::rotate(at, at + 1, to + 1);
      break;
    }
    case 7:
    case 8:
      std::ranges::for_each(cells, defer_receives);
      break;
    case 9:
      advance_send_waits(row);
      break;
    case 10:
      std::ranges::for_each(cells, advance_send_waits);
      break;
    default:
      std::iter_swap(at, next);
  }
}

bool has_finding(const Report& report, Rule rule, std::string_view text = {}) {
  return std::ranges::any_of(
      report.findings, [&](const Finding& finding) { return finding.rule == rule && finding.message.contains(text); });
}

TEST(PytorchRules, AgreeWithASimulatedCluster) {
  std::mt19937 random(7);
  int sound = 0;
  int faulty = 0;
  int blocking = 0;
  int blocking_only_in_shared_order = 0;
  int deadlocks_at_waits = 0;
  for (const Kind& kind : kinds()) {
    if (kind.placement == Placement::two_way || kind.backwards == Backwards::none) continue;
    for (const Format form : {Format::torch_csv, Format::torch_comms_csv}) {
      const Schedule schedule =
          generated(kind.name, {.devices = pick(random, 2, 3), .microbatches = pick(random, 2, 4)});
      const cluster::Cells original = split_cells(to_text(schedule, form));
      for (int trial = 0; trial < (form == Format::torch_csv ? 50 : 150); ++trial) {
        cluster::Cells cells = original;
        for (int slips = trial == 0 ? 0 : pick(random, 1, 3); slips > 0; --slips) mutate(cells, random);
        const std::string csv = join_cells(cells);
        const Report report = check_csv(csv).report;
        ASSERT_EQ(report.valid(), cluster::Cluster(cells, cluster::Backend::gloo).trains()) << csv;
        ++(report.valid() ? sound : faulty);
        deadlocks_at_waits += has_finding(report, Rule::deadlock, "WAIT_SEND") ? 1 : 0;
        if (!report.valid()) continue;
        const bool warned = has_finding(report, Rule::blocking_send);
        ASSERT_EQ(warned, !cluster::Cluster(cells, cluster::Backend::nccl).trains()) << csv;
        if (!warned) continue;
        const bool warned_per_edge =
            has_finding(check_csv(csv, {.target = Target::torchtitan}).report, Rule::blocking_send);
        ASSERT_EQ(warned_per_edge, !cluster::Cluster(cells, cluster::Backend::nccl_per_edge).trains()) << csv;
        ++(warned_per_edge ? blocking : blocking_only_in_shared_order);
      }
    }
  }
  EXPECT_GT(sound, 150);
  EXPECT_GT(faulty, 500);
  EXPECT_GT(blocking, 10);
  EXPECT_GT(blocking_only_in_shared_order, 0);
  EXPECT_GT(deadlocks_at_waits, 10);
}

}  // namespace
}  // namespace pipeplan::test
