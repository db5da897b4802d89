// The sizes come from the parts, so that what is launched is what was estimated.

#include <algorithm>
#include <optional>
#include <variant>

#include "pipeplan/error.h"
#include "runtimes/block_parts.h"
#include "runtimes/megatron/arguments.h"
#include "runtimes/megatron/family.h"
#include "runtimes/megatron/rotary.h"
#include "support/escape.h"

namespace pipeplan::megatron {
namespace {

template <typename Kind>
std::vector<Kind> parts_in(const Module& module) {
  std::vector<Kind> found;
  for (const Part& part : module.parts) {
    if (const Kind* each = std::get_if<Kind>(&part)) found.push_back(*each);
  }
  return found;
}

/// Which blocks have something, as the Python list that Megatron-LM evaluates: '[0]*3+[1]*58', or '([1]+[0])*12'.
std::string pattern_text(const std::vector<bool>& has) {
  std::size_t period = 1;
  while (has.size() % period != 0 ||
         !std::equal(has.begin() + static_cast<std::ptrdiff_t>(period), has.end(), has.begin()))
    ++period;
  std::vector<std::string> runs;
  for (std::size_t start = 0, end = 0; start < period; start = end) {
    while (end < period && has[end] == has[start]) ++end;
    runs.push_back(formatted("[{}]{}", has[start] ? 1 : 0, end - start > 1 ? formatted("*{}", end - start) : ""));
  }
  return period < has.size() ? formatted("'({})*{}'", join(runs, "+"), has.size() / period)
                             : formatted("'{}'", join(runs, "+"));
}

class ModelWriter {
 public:
  ModelWriter(const Architecture& model, Arguments& arguments)
      : model_(model), family_(family_of(model)), config_(model.config.value()), parts_(model), out_(arguments) {
    for (const Module& module : model.modules) {
      if (module.role == LayerRole::block) blocks_.push_back(&module);
    }
  }

  void write(const Job& job, std::uint32_t tp) {
    if (family_.name == "gpt_neox" && config_.flag("use_parallel_residual", true))
      throw Error(
          "its blocks do not run attention and the feed-forward network side by side ('use_parallel_residual')");
    out_.add(Flag::layers, parts_.blocks);
    if (parts_.mtp_layers > 0) out_.add(Flag::mtp, parts_.mtp_layers);
    out_.add(Flag::hidden, model_.hidden_size);
    add_attention();
    add_windows();
    add_feed_forward();
    add_biases();
    if (parts_in<Norm>(*blocks_.front()).front().kind != NormKind::layer) out_.add("--normalization", "RMSNorm");
    out_.add("--norm-epsilon",
             config_.real(config_.either("rms_norm_eps", config_.either("layer_norm_epsilon", "layer_norm_eps")),
                          family_.epsilon));
    add_embeddings(job, tp);
    const double dropout = family_.name == "gpt2" ? 0.1 : 0;
    out_.add("--attention-dropout", config_.real(config_.either("attention_dropout", "attn_pdrop"), dropout));
    const double hidden_dropout = config_.real(config_.either("hidden_dropout", "resid_pdrop"), dropout);
    out_.add("--hidden-dropout", hidden_dropout);
    if (family_.name == "gpt2" && config_.real("embd_pdrop", dropout) != hidden_dropout)
      out_.note("Megatron-LM applies --hidden-dropout to the embeddings too, in place of the config's 'embd_pdrop'");
    out_.add("--init-method-std", config_.real("initializer_range", 0.02));
    if (!parts_.experts.empty()) add_experts();
  }

 private:
  void add_attention() {
    const std::vector<Attention> cores = parts_in<Attention>(*blocks_.front());
    if (cores.size() > 1) throw Error("its GPT model has no cross-attention");
    if (!config_.flag("scale_attn_weights", true) || config_.flag("scale_attn_by_inverse_layer_idx", false))
      throw Error("it scales attention scores only by the size of a head");
    const Attention& core = cores.front();
    out_.add(Flag::heads, core.heads);
    if (family_.is_latent) {
      const std::int64_t rotary = config_.count("qk_rope_head_dim", 64);
      out_.add("--multi-latent-attention");
      if (const auto rank = config_.size_or_none("q_lora_rank", 1536)) {
        out_.add("--q-lora-rank", *rank);
      } else {
        out_.note(
            "without a 'q_lora_rank', Megatron-LM puts one more norm before each block's queries; this matters for "
            "trained weights");
      }
      out_.add("--kv-lora-rank", config_.size("kv_lora_rank", 512));
      out_.add("--qk-head-dim", core.key_size - rotary);
      out_.add("--qk-pos-emb-head-dim", rotary);
      out_.add("--v-head-dim", core.value_size);
    } else if (core.key_heads != core.heads) {
      out_.add(Flag::grouped_queries);
      out_.add(Flag::query_groups, core.key_heads);
    }
    out_.add(Flag::head_size, core.value_size);
    // Any beyond the two that each block has are on the queries and keys, or on their latent vectors.
    if (parts_in<Norm>(*blocks_.front()).size() > 2) out_.add("--qk-layernorm");
    if (has_sinks(model_)) out_.add("--softmax-type", "learnable");
  }

  void add_windows() {
    std::optional<std::int64_t> size;
    std::vector<bool> has_window;
    for (const Module* block : blocks_) {
      const std::optional<std::int64_t> own = parts_in<Attention>(*block).front().window;
      has_window.push_back(own.has_value());
      if (own) size = own;
    }
    if (!size) return;
    out_.add("--window-size", formatted("{},0", *size - 1));  // It counts the tokens on each side of the query's own.
    if (std::ranges::count(has_window, false) > 0) out_.add("--window-attn-skip-freq", pattern_text(has_window));
  }

  void add_feed_forward() {
    const auto dense =
        std::ranges::find_if(blocks_, [](const Module* block) { return parts_in<Experts>(*block).empty(); });
    const Activation inner =
        dense != blocks_.end() ? parts_in<Activation>(**dense).front() : parts_.experts.front().inner;
    out_.add("--ffn-hidden-size", inner.width);
    const std::string_view function =
        config_.text(config_.either("hidden_act", "activation_function"), inner.gated ? "silu" : "gelu");
    if (family_.name == "gpt_oss") {
      out_.add("--quick-geglu");
      out_.add("--glu-linear-offset", 1);
      out_.add("--activation-func-clamp-value", config_.real("swiglu_limit", 7));
    } else if (inner.gated && (function == "silu" || function == "swish")) {
      out_.add("--swiglu");
    } else if (inner.gated || !function.starts_with("gelu")) {
      throw Error(formatted("it has no flag for {} feed-forward networks with {}", inner.gated ? "gated" : "plain",
                            quote(function)));
    }
  }

  /// It has them everywhere, on the queries, keys and values alone, or nowhere.
  void add_biases() {
    const std::vector<Matrix> matrices = parts_in<Matrix>(*blocks_.front());
    const auto biased = static_cast<std::size_t>(std::ranges::count(matrices, true, &Matrix::bias));
    if (biased == matrices.size()) return;
    const auto output = std::ranges::find(matrices, Shard::rows, &Matrix::shard);
    if (std::ranges::any_of(output, matrices.end(), &Matrix::bias) || (family_.is_latent && biased > 0))
      throw Error("it has biases on all of a block's matrices, on the queries, keys and values alone, or on none");
    out_.add("--disable-bias-linear");
    if (biased > 0) out_.add("--add-qkv-bias");
  }

  void add_embeddings(const Job& job, std::uint32_t tp) {
    const std::vector<Lookup> tables = parts_in<Lookup>(model_.modules.front());
    const Lookup& words = tables.front();
    out_.add("--vocab-size", words.rows);
    // Left to itself it sizes the table by the tokenizer. Matrix kernels want each device's rows in eights.
    const std::int64_t unit = std::int64_t{8} * tp;
    out_.add("--padded-vocab-size", (words.rows + unit - 1) / unit * unit);
    // Multi-token layers share the table too, so only the head tells.
    if (!model_.modules.back().uses_tied_weights()) out_.add("--untie-embeddings-and-output-weights");
    if (tables.back().positions) {
      if (tables.back().rows < job.seq_len)
        throw Error(
            formatted("--seq-len {} exceeds the model's {} learned positions", job.seq_len, tables.back().rows));
      out_.add("--max-position-embeddings", tables.back().rows);
    } else {
      out_.add("--max-position-embeddings",
               std::max<std::int64_t>(job.seq_len, config_.count("max_position_embeddings", 0, max_vocabulary)));
    }
    const bool is_plain_rotary = !tables.back().positions && add_rotary(family_, config_, job.seq_len, out_);
    if (parts_.mtp_layers > 0 && !is_plain_rotary)
      throw Error("it has no multi-token layers with learned positions, nor with YaRN outside latent attention");
  }

  void add_experts() {
    const Experts& experts = parts_.experts.front();
    std::vector<bool> has_experts;
    std::vector<Activation> shared;
    for (const Module* block : blocks_) {
      has_experts.push_back(!parts_in<Experts>(*block).empty());
      if (has_experts.back()) shared = parts_in<Activation>(*block);
    }
    out_.heading("The experts");
    out_.add(Flag::experts, experts.count);
    out_.add("--moe-ffn-hidden-size", experts.inner.width);
    if (std::ranges::count(has_experts, false) > 0) out_.add("--moe-layer-freq", pattern_text(has_experts));
    if (!shared.empty()) out_.add("--moe-shared-expert-intermediate-size", shared.front().width);
    add_router(family_, config_, experts, out_);
  }

  const Architecture& model_;
  const Family& family_;
  ConfigKeys config_;
  BlockParts parts_;
  std::vector<const Module*> blocks_;
  Arguments& out_;
};

}  // namespace

void add_model(const Architecture& model, const Job& job, std::uint32_t tp, Arguments& arguments) {
  ModelWriter(model, arguments).write(job, tp);
}

}  // namespace pipeplan::megatron
