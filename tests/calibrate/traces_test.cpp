#include <gtest/gtest.h>

#include <cstdint>

#include "helpers/recorded_runs.h"
#include "helpers/scratch.h"

namespace pipeplan::test {
namespace {

/// What shows where the work is.
enum class Evidence : std::uint8_t { receives, operators, nothing, device_spans, kernels };

/// Writes one rank's trace as PyTorch's profiler does, on a clock of the rank's own.
class TraceWriter {
 public:
  TraceWriter(const Schedule& schedule, std::uint32_t rank, Evidence evidence)
      : evidence_(evidence), rank_(rank), shift_(evidence == Evidence::nothing ? 0 : 7e9 - 12345.0 * rank * rank) {
    // A full backward is one span, and so is an overlapped pair.
    Join join = Join::none;
    for (const RanBlock& block : step_of(schedule)) {
      if (block.rank != rank) continue;
      if (join == Join::none) cells_.push_back({.start = block.start});
      Cell& cell = cells_.back();
      if (join != Join::backward)
        cell.members.push_back(
            formatted("{}{}{}", block.stage, block.join == Join::backward ? 'B' : block.op, block.microbatch));
      cell.end = block.start + block.duration;
      join = block.join;
    }
  }

  std::string text(int first_step = 0, int steps = 3, std::size_t skipped = 0) {
    for (int step = first_step; step < first_step + steps; ++step) {
      origin_ = shift_ + 10000 * step;
      add("user_annotation", formatted("ProfilerStep#{}", step), host, -50, 9000);
      double free_at = -30;
      for (std::size_t i = step == first_step ? skipped : 0; i < cells_.size(); ++i) {
        const Cell& cell = cells_[i];
        const std::string name = cell.members.size() == 1 ? "PP:" + cell.members[0]
                                                          : formatted("PP:({})OVERLAP_F_B", join(cell.members, ";"));
        if (evidence_ >= Evidence::device_spans) {
          add_on_device(name, cell, free_at, -40 + 0.1 * static_cast<double>(i));
        } else {
          add_on_host(name, cell, free_at < 0 && rank_ == 0 ? 0 : free_at);
        }
        free_at = cell.end;
      }
    }
    return formatted(R"({{"traceEvents": [{}], "distributedInfo": {{"rank": {}}}}})", join(events_, ",\n"), rank_);
  }

 private:
  struct Cell {
    std::vector<std::string> members;
    double start = 0;
    double end = 0;
  };
  static constexpr int host = 900;
  static constexpr int autograd = 901;
  static constexpr int compute_stream = 7;
  static constexpr int message_stream = 20;

  void add(std::string_view category, std::string_view name, int track, double start, double end) {
    events_.push_back(formatted(
        R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": {}, "tid": {}, "ts": {:.3f}, "dur": {:.3f}, "args": {{"correlation": {}}}}})",
        category, name, track >= host ? host : 0, track, (origin_ + start) * 1000, (end - start) * 1000, correlation_));
  }

  void add_on_host(const std::string& name, const Cell& cell, double free_at) {
    add("user_annotation", name, host, free_at, cell.end);
    if (evidence_ == Evidence::receives && cell.start > free_at)
      add("user_annotation", "gloo:recv", host, -31, cell.start);
    if (evidence_ != Evidence::operators) return;
    add("cpu_op", "aten::pin_memory", autograd, free_at, cell.start);
    add("cpu_op", "aten::mm", host, cell.start, cell.end - 1);
  }

  /// The host is far ahead of the device.
  void add_on_device(const std::string& name, const Cell& cell, double free_at, double queued) {
    constexpr std::string_view receive = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)";
    add("user_annotation", name, host, queued, queued + 0.09);
    if (evidence_ == Evidence::device_spans) {
      add("gpu_user_annotation", name, compute_stream, free_at, cell.end);
      if (cell.start > free_at) add("kernel", receive, compute_stream, free_at, cell.start);
      return;
    }
    const bool is_forward = name.find('F') < name.size() && cell.members.size() == 1;
    const auto launch = [&](std::string_view kernel, int stream, double start, double end) {
      ++correlation_;
      add("cuda_runtime", "cudaLaunchKernel", is_forward ? host : autograd, queued + 0.01, queued + 0.02);
      add("kernel", kernel, stream, start, end);
    };
    launch(receive, message_stream, free_at, cell.end);
    launch("void at::native::vectorized_elementwise_kernel<4>(int)", compute_stream, cell.start, cell.start + 1);
    launch("sm90_xmma_gemm_bf16", compute_stream, cell.start + 2, cell.end);
    add("gpu_user_annotation", name, message_stream, free_at, cell.end);
    if (is_forward) add("gpu_user_annotation", name, compute_stream, cell.start, cell.end);
  }

  Evidence evidence_;
  std::uint32_t rank_;
  double shift_;
  double origin_ = 0;
  int correlation_ = 0;
  std::vector<Cell> cells_;
  std::vector<std::string> events_;
};

std::vector<std::string> traces_of(const Schedule& schedule, Evidence evidence = Evidence::receives) {
  std::vector<std::string> traces;
  traces.reserve(schedule.workload().device_count());
  for (std::uint32_t rank = 0; rank < schedule.workload().device_count(); ++rank)
    traces.push_back(TraceWriter(schedule, rank, evidence).text());
  return traces;
}

TEST(Traces, WorkIsToldFromWaitingOnHostsAndDevices) {
  for (const Evidence evidence : {Evidence::receives, Evidence::operators, Evidence::device_spans, Evidence::kernels}) {
    for (const char* kind : {"1f1b", "interleaved", "zb-h1", "zb-v", "dualpipe-v"}) {
      SCOPED_TRACE(formatted("{} by evidence {}", kind, static_cast<int>(evidence)));
      const Schedule schedule = known_schedule(kind, 3, 7, 2);
      const Calibration run = calibrate_texts(traces_of(schedule, evidence));
      EXPECT_EQ(durations_of(run.workload), durations_of(schedule.workload().spec()));
      EXPECT_EQ(run.steps, 3);
      EXPECT_EQ(run.workload.comm_delay, 2);
      EXPECT_EQ(run.replayed.figures.makespan, figures_of(schedule).makespan);
      EXPECT_NEAR(run.measured_makespan.to_double(), figures_of(schedule).makespan.to_double(), 0.01);
      EXPECT_EQ(join(run.warnings), "");
    }
  }
}

TEST(Traces, BareSpansNeedOneClockAndSaySo) {
  const Schedule schedule = known_schedule("1f1b", 3, 7, 0);
  const Calibration run = calibrate_texts(traces_of(schedule, Evidence::nothing));
  EXPECT_EQ(durations_of(run.workload), durations_of(schedule.workload().spec()));
  EXPECT_EQ(join(run.warnings),
            "the spans hold no operators or receives that show where their waits end, so the ranks' clocks are "
            "trusted to agree, and delays count as work");
}

TEST(Traces, StepsAreMatchedByNumberAndCopiesCountOnce) {
  const Schedule schedule = known_schedule("interleaved", 2, 4);
  const auto trace = [&](std::uint32_t rank, int first, int steps, std::size_t skipped = 0) {
    return TraceWriter(schedule, rank, Evidence::receives).text(first, steps, skipped);
  };
  const Calibration run = calibrate_texts({trace(1, 2, 4), trace(0, 1, 3, 5), trace(0, 4, 1), trace(1, 2, 4)});
  EXPECT_EQ(run.steps, 3);
  EXPECT_EQ(run.measured_makespan, figures_of(schedule).makespan);
  EXPECT_EQ(join(run.notes, "\n"),
            "3 repeats ops of rank 1 with the same times; they count once\n"
            "2 steps that are cut short are left out: in step 5, rank 0 lacks 0F0");
}

TEST(Traces, FaultsAreNamed) {
  const std::vector<std::string> traces = traces_of(known_schedule("1f1b", 3, 4));
  const auto with = [](std::string_view events) { return formatted("{{\"traceEvents\": [\n{}]}}", events); };
  const std::string forward = R"({"ph": "X", "name": "PP:0F0", "ts": 0, "dur": 9})";
  for (const auto& [texts, message] : std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{traces[2], traces[0]},
            "rank 1 is missing: stage 1 is on none of the ranks given (0, 2); give the record of every rank of the "
            "pipeline"},
           {{with(forward + R"(, {"ph": "X", "name": "PP:0SEND_F0", "ts": 9, "dur": 1})")},
            "rank 1 is missing: stage 1 is on none of the ranks given (0); give the record of every rank of the "
            "pipeline"},
           {{traces[0], traces[1], traces_of(known_schedule("1f1b", 3, 4, 5))[1]},
            "1 and 2 are both traces of rank 1; give one trace a rank, all of the same run"},
           {{traces[0], std::string(timeline_header) + "0,1,1,F,0,0,1\n"},
            "of 0 and 1, one is a timeline and the other a profiler trace; give one kind"},
           {{traces[0].substr(0, 200)}, "0:2: the trace is cut short; export or copy it again"},
           {{with("{\"ts\": 1 2}")}, "0:2: not JSON, at '2'"},
           {{with(std::string(100, '['))}, "0:2: the JSON is nested deeper than the limit of 64 levels"},
           {{with(R"({"ph": "X", "name": "PP:0F0", "ts": 0, "dur": -1})")},
            "0:2: the span 'PP:0F0' has no usable 'ts' and 'dur'"},
           {{with(R"({"ph": "X", "name": "PP:70000F0"})")},
            "0:2: the stage number in '70000F0' exceeds the limit of 65536 ops"},
           {{R"({"devices": 2})"},
            "0: not a profiler trace, as it has no 'traceEvents'; give the files that PyTorch's profiler exports, or a "
            "timeline"}}) {
    EXPECT_EQ(calibration_refusal(texts), message);
  }
  const std::string launch = R"({"ph": "X", "cat": "user_annotation", "name": "nccl:recv )"
                             "\xFF"
                             R"(", "ts": 0, "dur": 1})";
  EXPECT_EQ(join(calibrate_texts({formatted("[{}, {}]", forward, launch)}).warnings),
            "0: the run is on an accelerator but the trace has none of its kernels, so these are the times of "
            "launching the work and not of doing it; profile the device's activity too");
}

TEST(Traces, FilesAreStreamedPlainOrGzipped) {
  const Scratch scratch;
  const std::vector<std::string> traces = traces_of(known_schedule("zb-v", 2, 60), Evidence::kernels);
  ASSERT_GT(traces[0].size(), 1 << 19);
  scratch.write("0.json", traces[0]);
  scratch.write("1.json", "\xEF\xBB\xBF" + traces[1]);
  const Outcome plain = scratch.run("pipeplan calibrate 0.json 1.json -o -");
  EXPECT_EQ(plain.status, 0) << plain.err;
  EXPECT_EQ(durations_of(read_workload(Source("out", plain.out))), durations_of(calibrate_texts(traces).workload));
  EXPECT_EQ(scratch.run("gzip 0.json 1.json && pipeplan calibrate 1.json.gz - -o - <0.json.gz").out, plain.out);
  EXPECT_EQ(scratch.run("head -c 9000 0.json.gz >cut.gz; pipeplan calibrate cut.gz").err,
            "pipeplan: error: cut.gz: the gzip file is cut short; copy it again\n");
}

}  // namespace
}  // namespace pipeplan::test
