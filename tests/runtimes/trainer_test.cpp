#include "runtimes/trainer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "pipeplan/check.h"
#include "pipeplan/error.h"
#include "runtimes/block_parts.h"
#include "runtimes/megatron/launch.h"
#include "runtimes/megatron/layer_layout.h"
#include "runtimes/megatron/order.h"
#include "runtimes/runtime.h"
#include "support/random.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

const Trainer& megatron_trainer() { return *runtime_of(Target::megatron)->trainer; }
const Trainer& titan_trainer() { return *runtime_of(Target::torchtitan)->trainer; }

std::string small_config(std::string_view type, std::string_view more = "") {
  return formatted(R"({{"model_type": "{}", "num_hidden_layers": 12, "hidden_size": 384, "intermediate_size": 1056,)"
                   R"( "n_inner": 1536, "num_attention_heads": 24, "num_key_value_heads": 4, "vocab_size": 1001{}{}}})",
                   type, more.empty() ? "" : ", ", more);
}

Architecture architecture_in(const std::string& config) { return parse_config(parse_json(config), "config.json"); }

Architecture small_model(std::string_view type, std::string_view more = "", std::uint32_t mtp = 0) {
  return with_multi_token_layers(architecture_in(small_config(type, more)), mtp);
}

constexpr Job small_job{.gpus = 8, .global_batch = 32, .seq_len = 96};

LaunchFiles launch_files(Target target, const std::string& config, const Job& job, const RunSettings& settings) {
  const Runtime& runtime = *runtime_of(target);
  const Partition split =
      partition(Source("config.json", config), {.kind = settings.chunks > 1 ? "interleaved" : "1f1b",
                                                .chunks = settings.chunks,
                                                .devices = settings.pp,
                                                .microbatches = settings.microbatches,
                                                .estimate = {.seq_len = job.seq_len},
                                                .format = runtime.split_format->format});
  return runtime.trainer->write(architecture_in(config), job, settings, split);
}

/// Those of `lines` that the arguments lack.
std::string missing_lines(const std::string& config, const RunSettings& settings,
                          std::initializer_list<std::string_view> lines) {
  const std::string text = launch_files(Target::megatron, config, small_job, settings).files.at(0).text;
  std::string missing;
  for (const std::string_view line : lines) {
    if (text.find(formatted("\n{}\n", line)) == std::string::npos) append(missing, "{}\n", line);
  }
  return missing;
}

GivenRun given_run(std::string_view more, const Architecture& model = small_model("llama")) {
  return megatron_trainer().read(Source("run.args", formatted("--micro-batch-size 1\n{}", more)), model, small_job);
}

std::string given_error(std::string_view more, const Architecture& model = small_model("llama")) {
  try {
    given_run(more, model);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string settings_text(const RunSettings& run) {
  return join(std::array{run.tp, run.pp, run.cp, run.ep, run.dp, run.zero, run.sequence_parallel ? 1U : 0U,
                         run.microbatch_size, run.microbatches, run.chunks, static_cast<std::uint32_t>(run.recompute),
                         run.recomputed_blocks});
}

TEST(MegatronTrainer, NamesWhatItCannotRun) {
  const auto obstacle = [](const RunSettings& settings, const Job& job = small_job, std::string_view type = "llama") {
    return megatron_trainer().settings_obstacle(small_model(type), job, settings);
  };
  EXPECT_EQ(obstacle({.tp = 8, .cp = 2, .zero = 1, .sequence_parallel = true}), "");
  EXPECT_EQ(obstacle({.sequence_parallel = true}), "");
  EXPECT_EQ(obstacle({.zero = 3}), "Megatron-LM takes --zero 0 or 1, not 3");
  EXPECT_EQ(obstacle({.tp = 16}), "--tp 16 does not divide the model's 24 attention heads");
  EXPECT_EQ(obstacle({.tp = 6}), "--tp 6 is neither a divisor nor a multiple of the model's 4 key-value heads");
  EXPECT_EQ(obstacle({.cp = 32}), "--seq-len 96 is no multiple of twice --cp 32");
  EXPECT_EQ(obstacle({.tp = 8, .cp = 8, .sequence_parallel = true}),
            "with --sequence-parallel yes, --tp 8 must divide the 12 tokens that --cp 8 leaves of a sequence");
  EXPECT_EQ(obstacle({.chunks = 2}), "Megatron-LM runs --chunks 2 only with --pp 2 or more");
  EXPECT_EQ(obstacle({.pp = 4, .microbatches = 3, .chunks = 2}),
            "Megatron-LM runs --chunks 2 only with a micro-batch for each rank of --pp 4, and the batch gives 3");
  EXPECT_EQ(obstacle({.cp = 2}, {.seq_len = 96, .plain_attention = true}),
            "Megatron-LM runs --cp 2 only with --attention flash");
  EXPECT_EQ(obstacle({.tp = 2}, {.seq_len = 96, .fp8 = true}), "");
  EXPECT_EQ(obstacle({.tp = 4}, {.seq_len = 96, .fp8 = true}),
            "--precision fp8 needs multiples of 16 on each GPU, but a feed-forward width is 1056, over --tp 4");
  EXPECT_EQ(obstacle({.tp = 2}, small_job, "mixtral"),
            "Megatron-LM trains experts with --tp 2 only with --sequence-parallel yes");
  EXPECT_EQ(obstacle({.cp = 8}, small_job, "mistral"), "");
  EXPECT_EQ(obstacle({.cp = 8}, small_job, "gpt_oss"),
            "with attention sinks, Megatron-LM needs --tp 1 x --cp 8 to divide the model's 4 key-value heads");
}

TEST(MegatronTrainer, RefusesModelsThatItWouldBuildDifferently) {
  const auto refuses = [](const Architecture& model, std::string_view cause) {
    const std::string obstacle = megatron_trainer().launch_obstacle(model, small_job);
    EXPECT_NE(obstacle.find(cause), std::string::npos) << obstacle;
  };
  refuses(small_model("gemma2"), "this 'gemma2' model: its GPT model builds only the families llama, ");
  refuses(small_model("gpt_neox"), "('use_parallel_residual')");
  refuses(small_model("llama", R"("attention_bias": true)"), "on the queries, keys and values alone, or on none");
  refuses(small_model("llama", R"("hidden_act": "gelu")"), "no flag for gated feed-forward networks with 'gelu'");
  refuses(small_model("llama", R"("rope_theta": "high")"), "'rope_theta' must be a number from 0");
  refuses(small_model("gpt2", R"("n_positions": 64)"), "--seq-len 96 exceeds the model's 64 learned positions");
  refuses(small_model("gpt2", "", 1), "no multi-token layers with learned positions");
  refuses(small_model("mixtral", R"("num_experts_per_tok": 1)"), "the weight of a single expert");
  EXPECT_EQ(megatron_trainer().launch_obstacle(small_model("deepseek_v3", "", 1), small_job), "");
}

TEST(MegatronTrainer, WritesWhatOnlyTheConfigTells) {
  EXPECT_EQ(missing_lines(small_config("llama", R"("rms_norm_eps": 1e-05, "rope_parameters": {"rope_theta": 500000.0,
                                                   "rope_type": "llama3", "factor": 32.0})"),
                          {.tp = 4},
                          {"--norm-epsilon 1e-05", "--rotary-base 500000", "--rope-scaling-factor 32",
                           "--num-query-groups 4", "--padded-vocab-size 1024", "--hidden-dropout 0"}),
            "");
  EXPECT_EQ(missing_lines(small_config("gpt_oss"), {.cp = 2},
                          {"--window-size 127,0", "--window-attn-skip-freq '([1]+[0])*6'", "--softmax-type learnable",
                           "--position-embedding-type yarn", "--rotary-scaling-factor 32", "--cp-comm-type a2a"}),
            "");
  EXPECT_EQ(missing_lines(small_config("mistral"), {.cp = 8}, {"--window-size 4095,0", "--cp-comm-type all_gather"}),
            "");
  EXPECT_EQ(missing_lines(small_config("deepseek_v3"), {.ep = 8},
                          {"--moe-layer-freq '[0]*3+[1]*9'", "--moe-router-group-topk 4", "--qk-head-dim 128",
                           "--moe-router-topk-scaling-factor 2.5", "--expert-tensor-parallel-size 1"}),
            "");
}

TEST(MegatronTrainer, TakesTheBalancingLossFromTheConfig) {
  const auto expect_lines = [](std::string_view type, std::string_view keys,
                               std::initializer_list<std::string_view> lines) {
    EXPECT_EQ(missing_lines(small_config(type, keys), {}, lines), "") << type << " " << keys;
  };
  constexpr std::string_view per_sequence = "--moe-router-load-balancing-type seq_aux_loss";
  expect_lines("deepseek_v3", "", {per_sequence, "--moe-aux-loss-coeff 0.0001"});
  for (const char* type : {"kimi_k2", "glm4_moe", "deepseek_v2"})
    expect_lines(type, "", {per_sequence, "--moe-aux-loss-coeff 0.001"});
  expect_lines("qwen3_moe", "", {"--moe-aux-loss-coeff 0.001"});
  expect_lines("gpt_oss", "", {"--moe-aux-loss-coeff 0"});
  expect_lines("qwen3_moe", R"("router_aux_loss_coef": 0.0)", {"--moe-aux-loss-coeff 0"});
  expect_lines("deepseek_v3", R"("aux_loss_alpha": 0.003)", {"--moe-aux-loss-coeff 0.003"});
  expect_lines("mixtral", R"("router_aux_loss_coef": 0.02, "router_jitter_noise": 0.01)",
               {"--moe-aux-loss-coeff 0.02", "--moe-input-jitter-eps 0.01"});
  for (const std::string& config : {small_config("deepseek_v2", R"("seq_aux": false)"), small_config("mixtral")})
    EXPECT_EQ(missing_lines(config, {}, {per_sequence}), formatted("{}\n", per_sequence));
}

TEST(MegatronTrainer, DisablesRopeFusionOnlyForMlaWithoutYarn) {
  const auto is_disabled = [](std::string_view type, std::string_view keys) {
    return missing_lines(small_config(type, keys), {}, {"--no-rope-fusion"}).empty();
  };
  EXPECT_TRUE(is_disabled("deepseek_v3", ""));
  EXPECT_FALSE(is_disabled("deepseek_v3", R"("rope_scaling": {"type": "yarn", "factor": 4})"));
  EXPECT_FALSE(is_disabled("llama", ""));
}

TEST(MegatronTrainer, RefusesARopeScalingThatHasNoFlag) {
  const auto get_obstacle = [](std::string_view type, std::string_view scaling, int positions = 128) {
    const std::string keys = formatted(R"("max_position_embeddings": {}, "rope_scaling": {{{}}})", positions, scaling);
    return megatron_trainer().launch_obstacle(small_model(type, keys), small_job);
  };
  const auto expect_refusal = [](const std::string& obstacle, std::string_view cause) {
    EXPECT_TRUE(obstacle.contains(formatted("it has no flag for {}, so it would train another model", cause)))
        << obstacle;
  };
  expect_refusal(get_obstacle("phi3", R"("type": "longrope")"), "the RoPE scaling 'longrope'");
  expect_refusal(get_obstacle("deepseek_v3", R"("type": "linear", "factor": 2)"), "the RoPE scaling 'linear' with MLA");
  expect_refusal(get_obstacle("llama", R"("rope_type": "llama3", "high_freq_factor": 2)"),
                 "the RoPE scaling 'llama3' with 'high_freq_factor' 2 in place of 4");
  expect_refusal(get_obstacle("kimi_k2", R"("type": "yarn", "factor": 32, "beta_fast": 1.0)"),
                 "YaRN in MLA with 'beta_fast' 1 in place of 32");
  expect_refusal(get_obstacle("deepseek_v3", R"("type": "yarn", "factor": 32, "truncate": false)"),
                 "YaRN in MLA with 'truncate' false");
  expect_refusal(get_obstacle("qwen3", R"("type": "yarn", "factor": 1, "attention_factor": 1.5)"),
                 "YaRN's 'attention_factor' 1.5 with a 'factor' of 1");
  // Dynamic scaling starts beyond the config's positions.
  expect_refusal(get_obstacle("llama", R"("type": "dynamic", "factor": 2)", 95), "the RoPE scaling 'dynamic'");
  EXPECT_EQ(get_obstacle("llama", R"("type": "dynamic", "factor": 2)", 96), "");
}

TEST(MegatronTrainer, NotesWhatTheLaunchNeedsOrApproximates) {
  const auto get_notes = [](std::string_view type, std::string_view keys = "") {
    const std::vector<std::string> notes = megatron_trainer().get_launch_notes(small_model(type, keys), small_job);
    EXPECT_EQ(launch_files(Target::megatron, small_config(type, keys), small_job, {.tp = 2}).notes, notes);
    return notes;
  };
  EXPECT_EQ(
      join(get_notes("llama")),
      "gradient accumulation fusion needs Apex's CUDA extensions; without them, add --no-gradient-accumulation-fusion");
  EXPECT_TRUE(get_notes("gpt_oss", R"("router_aux_loss_coef": 0.9)")
                  .back()
                  .starts_with("--moe-aux-loss-coeff 0.9 is the config's 'router_aux_loss_coef', which is large"));
  EXPECT_TRUE(get_notes("gpt2", R"("embd_pdrop": 0.0)").back().ends_with("in place of the config's 'embd_pdrop'"));
}

TEST(MegatronTrainer, NamesTheMultiTokenLayersThatThePlanLeavesOut) {
  constexpr std::string_view keys = R"("num_nextn_predict_layers": 2)";
  const std::string note = describe_omitted_mtp_layers(small_model("deepseek_v3", keys));
  EXPECT_EQ(note,
            "the plan leaves out 2 multi-token prediction layers of the config's 'num_nextn_predict_layers'; give "
            "--mtp-layers 2 to train them");
  EXPECT_EQ(missing_lines(small_config("deepseek_v3", keys), {}, {"# Note: " + note}), "");
  EXPECT_EQ(describe_omitted_mtp_layers(small_model("deepseek_v3", keys, 2)), "");
  EXPECT_EQ(describe_omitted_mtp_layers(small_model("llama")), "");
}

TEST(MegatronTrainer, LimitsCudaConnectionsOnlyWhereMegatronRequiresIt) {
  const auto get_line = [](const std::string& hardware, const RunSettings& settings) {
    Job job = small_job;
    job.generation = find_hardware(hardware).generation;
    const std::string usage = launch_files(Target::megatron, small_config("llama"), job, settings).usage("out");
    return usage.substr(0, usage.find('\n'));
  };
  constexpr std::string_view start = R"(PLAN=$(grep -v '^#' out/megatron.args | xargs -r printf '%q ') && eval ")";
  constexpr std::string_view command = R"(torchrun \$NODES pretrain_gpt.py ${PLAN:?} \$TRAINING")";
  const std::string plain = formatted("{}{}", start, command);
  const std::string limited = formatted("{}CUDA_DEVICE_MAX_CONNECTIONS=1 {}", start, command);
  EXPECT_EQ(get_line("h100-80gb", {.tp = 2}), limited);
  EXPECT_EQ(get_line("a100-80gb", {.cp = 2}), limited);
  EXPECT_EQ(get_line("h100-80gb", {}), plain);
  EXPECT_EQ(get_line("b200", {.tp = 2}), plain);
}

TEST(MegatronTrainer, OverlapsTensorTrafficOnlyWhereTheHardwareCan) {
  const auto overlaps = [](std::uint32_t tp) {
    const Job job{.gpus = 8, .global_batch = 32, .seq_len = 96, .largest_overlapped_tp = 4};
    const RunSettings run{.tp = tp, .sequence_parallel = true};
    return launch_files(Target::megatron, small_config("llama"), job, run)
        .files.at(0)
        .text.ends_with("--tp-comm-overlap\n");
  };
  EXPECT_TRUE(overlaps(4));
  EXPECT_FALSE(overlaps(8));
}

TEST(MegatronTrainer, WhatItWritesPassesTheCheckAndReadsBack) {
  Random random(1);
  int written = 0;
  for (int round = 0; round < 150; ++round) {
    const bool has_experts = random.one_in(2);
    const std::string config = small_config(has_experts ? "mixtral" : "qwen3");
    RunSettings run{.tp = 1U << random.below(4),
                    .pp = 1 + random.below(4),
                    .cp = 1 + random.below(2),
                    .dp = 2 + 2 * random.below(2),
                    .zero = random.below(2),
                    .microbatch_size = 1 + random.below(3),
                    .microbatches = 1 + random.below(11),
                    .chunks = 1 + random.below(3),
                    .recompute = static_cast<RecomputeMethod>(random.below(4))};
    run.ep = has_experts ? 1 + random.below(2) : 1;
    run.sequence_parallel = run.tp > 1 && !random.one_in(3);
    run.recomputed_blocks = run.recompute == RecomputeMethod::first_blocks ? 1 + random.below(3) : 0;
    const Job job{run.tp * run.pp * run.cp * run.dp, run.dp * run.microbatches * run.microbatch_size, 96};
    const Architecture model = architecture_in(config);
    if (!megatron_trainer().settings_obstacle(model, job, run).empty()) continue;

    ++written;
    const Source file("megatron.args", launch_files(Target::megatron, config, job, run).files.at(0).text);
    EXPECT_TRUE(megatron::check_launch(file, {.gpus = job.gpus}).report.findings.empty()) << file.text();
    const GivenRun given = megatron_trainer().read(file, model, job);
    EXPECT_EQ(settings_text(given.settings), settings_text(run));
    EXPECT_EQ(given.global_batch, job.global_batch);
    EXPECT_EQ(layout_stages(given.layout).size(), run.pp * run.chunks);
    EXPECT_EQ(given.group, run.chunks > 1 ? megatron_group_size(run.pp, run.microbatches) : run.pp);
    EXPECT_EQ(join(given.notes), "");
  }
  EXPECT_GT(written, 60);
}

TEST(GivenRun, HasALayoutHoweverTheSplitIsGiven) {
  const auto layout = [](std::string_view more, std::uint32_t mtp = 0) {
    return given_run(formatted("--pipeline-model-parallel-size 2 {}", more), small_model("llama", "", mtp)).layout;
  };
  EXPECT_EQ(given_run("--num-layers $LAYERS --seq-length ${LENGTH}").layout, "EttttttttttttL");
  EXPECT_EQ(layout("--num-layers-per-virtual-pipeline-stage 3"), "Ettt|ttt|ttt|tttL");
  EXPECT_EQ(layout("--decoder-last-pipeline-num-layers 4 --num-virtual-stages-per-pipeline-rank 2"),
            "Etttt|tt|tttt|ttL");
  EXPECT_EQ(layout("--account-for-embedding-in-pipeline-split --account-for-loss-in-pipeline-split"),
            "Etttttt|ttttttL");
  EXPECT_EQ(layout("--mtp-num-layers 1", 1), "Etttttt|ttttttmL");
  EXPECT_EQ(layout("--pipeline-model-parallel-layout 'E|(t*6|)*2L'"), "E|tttttt|tttttt|L");
}

TEST(GivenRun, IsRefusedAtThePlaceOfItsFault) {
  EXPECT_EQ(given_error("--num-layers 16"),
            "run.args:2:1: --num-layers is 16, but the model has 12; give the config of the model that these arguments "
            "train");
  EXPECT_EQ(given_error("--seq-length 4096"),
            "run.args:2:1: --seq-length is 4096, but --seq-len is 96; make them agree");
  EXPECT_EQ(
      given_error("--global-batch-size 12"),
      "run.args:2:1: --global-batch-size 12 is no multiple of 8: 8 data-parallel replicas x --micro-batch-size 1; "
      "give --global-batch-size 8");
  EXPECT_EQ(given_error("--recompute-granularity full"),
            "run.args:2:1: --recompute-granularity full needs --recompute-method and --recompute-num-layers; for every "
            "block, give uniform and 1");
  EXPECT_EQ(
      given_error("--recompute-granularity $HOW"),
      "run.args:2:1: --recompute-granularity is '$HOW', and variables are not expanded; have the script print its "
      "arguments to a file: printf '%s\\n' \"${ARGS[@]}\"");
  EXPECT_EQ(
      given_error("--tensor-model-parallel-size 2", small_model("mixtral")),
      "run.args:2:1: this launch cannot run: Megatron-LM trains experts with --tp 2 only with --sequence-parallel "
      "yes");
}

TEST(GivenRun, NotesWhatIsNotEstimated) {
  const GivenRun run = given_run(
      "--tensor-model-parallel-size 2 --sequence-parallel --optimizer-cpu-offload --recompute-activations "
      "--recompute-modules core_attn moe_act --fp8-format $FORMAT",
      small_model("mixtral"));
  EXPECT_EQ(run.settings.recompute, RecomputeMethod::selective);
  EXPECT_EQ(join(run.notes, "\n"),
            "of --recompute-modules 'core_attn moe_act', only core_attn is estimated, so the run needs less memory and "
            "more time\n"
            "Megatron-LM splits each expert 2 ways unless --expert-tensor-parallel-size is 1; the estimate has each "
            "expert whole, and so more weights on a GPU\n"
            "--optimizer-cpu-offload is not estimated, so the run needs less memory than is shown\n"
            "the arguments have --fp8-format, but are estimated in bf16; give --precision fp8\n"
            "the estimate assumes --tp-comm-overlap, which the arguments lack");
}

TEST(GivenRun, ItsFlagsAreStillPassedOverByTheCheck) {
  const Source file("run.args",
                    "--num-layers 2 --micro-batch-size 1 --recompute-num-layers x --sequence_parallel --fp8-format");
  EXPECT_TRUE(megatron::check_launch(file, {.gpus = 1}).report.findings.empty());
}

TEST(TorchtitanTrainer, NamesWhatItCannotRun) {
  const auto obstacle = [](RunSettings settings, const Architecture& model = small_model("llama")) {
    if (settings.zero == 0) settings.zero = 3;
    return titan_trainer().settings_obstacle(model, small_job, settings);
  };
  EXPECT_EQ(obstacle({.zero = 2, .recompute = RecomputeMethod::full}, small_model("gpt2")), "");
  EXPECT_EQ(obstacle({.zero = 1}), "torchtitan takes --zero 3 or 2, not 1");
  EXPECT_EQ(obstacle({.tp = 8}), "torchtitan needs --tp 8 to divide the model's 4 key-value heads");
  EXPECT_EQ(obstacle({.recompute = RecomputeMethod::first_blocks, .recomputed_blocks = 2}),
            "torchtitan recomputes every block (--recompute full) or none, not the first 2 of a stage");
  EXPECT_EQ(obstacle({.pp = 2}, small_model("gpt2")),
            "torchtitan cannot keep the model's head tied to its embedding across --pp 2");
  EXPECT_EQ(obstacle({.pp = 2}, small_model("deepseek_v3", "", 1)),
            "torchtitan runs --mtp-layers 1 only with --pp 1, not 2");
  EXPECT_EQ(obstacle({.tp = 4, .ep = 2}, small_model("qwen3_moe")),
            "torchtitan needs --ep to be at least --tp 4, not 2");
  EXPECT_EQ(titan_trainer().launch_obstacle(small_model("gpt2"), small_job),
            "torchtitan 0.4 ships no 'gpt2' model to write files for; plan without -o, or try --for megatron");
}

TEST(TorchtitanTrainer, NeedsTokensThatTheChunkedLossDivides) {
  const auto get_obstacle = [](const Job& job, std::uint32_t microbatch_size) {
    const RunSettings settings{.pp = 2, .cp = 2, .zero = 3, .microbatch_size = microbatch_size};
    return titan_trainer().settings_obstacle(small_model("llama"), job, settings);
  };
  EXPECT_EQ(
      get_obstacle({.seq_len = 24}, 1),
      "torchtitan's chunked loss needs a multiple of 8 tokens on each GPU, but --seq-len 24 x --microbatch-size 1 "
      "/ --cp 2 is 12");
  EXPECT_EQ(get_obstacle({.seq_len = 24}, 2), "");
  EXPECT_EQ(get_obstacle({.seq_len = 24, .splits_backwards = true}, 1), "");
}

TEST(TorchtitanTrainer, LaunchesFp8OnlyOnBlackwell) {
  const auto get_obstacle = [](const std::string& name) {
    return titan_trainer().launch_obstacle(small_model("llama"),
                                           {.fp8 = true, .generation = find_hardware(name).generation});
  };
  EXPECT_EQ(get_obstacle("b200"), "");
  for (const char* name : {"h100-80gb", "mi300x"}) {
    EXPECT_EQ(get_obstacle(name),
              "torchtitan's only FP8 recipe is MXFP8, which needs Blackwell; leave out --precision fp8, or try --for "
              "megatron");
  }
}

TEST(TorchtitanTrainer, WritesAPipelineOnlyIfThereIsOne) {
  const auto names = [](const RunSettings& settings) {
    std::string all;
    for (const LaunchFile& file : launch_files(Target::torchtitan, small_config("llama"), small_job, settings).files)
      append(all, "{} ", file.name);
    return all;
  };
  EXPECT_EQ(names({.dp = 8, .zero = 3, .microbatches = 4}), "torchtitan.json ");
  EXPECT_EQ(names({.pp = 2, .dp = 4, .zero = 3, .microbatches = 8}), "torchtitan.json parts.json schedule.csv ");
}

}  // namespace
}  // namespace pipeplan::test
