#include "runtimes/block_parts.h"

#include <algorithm>
#include <variant>

#include "estimate/families/config_keys.h"
#include "support/text.h"

namespace pipeplan {
namespace {

template <typename Kind>
void keep_if_new(const Part& part, std::vector<Kind>& kept) {
  const Kind* found = std::get_if<Kind>(&part);
  if (found != nullptr && std::find(kept.rbegin(), kept.rend(), *found) == kept.rend()) kept.push_back(*found);
}

}  // namespace

BlockParts::BlockParts(const Architecture& model) {
  for (const Module& module : model.modules) {
    if (module.role != LayerRole::block && module.role != LayerRole::mtp) continue;
    ++(module.role == LayerRole::block ? blocks : mtp_layers);
    for (const Part& part : module.parts) {
      keep_if_new(part, attentions);
      keep_if_new(part, activations);
      keep_if_new(part, experts);
    }
  }
}

std::string describe_omitted_mtp_layers(const Architecture& model) {
  if (!model.config) return {};
  const ConfigKeys config(*model.config);
  const std::string_view key = config.either("num_mtp_layers", "num_nextn_predict_layers");
  const JsonValue* configured = config.given(key);
  const auto planned = std::ranges::count(model.modules, LayerRole::mtp, &Module::role);
  if (configured == nullptr || configured->type != JsonValue::Type::integer || configured->number <= planned) return {};
  return formatted("the plan leaves out {} of the config's '{}'; give --mtp-layers {} to train {}",
                   count_of(configured->number - planned, "multi-token prediction layer"), key, configured->number,
                   configured->number - planned == 1 ? "it" : "them");
}

std::string tensor_obstacle(const BlockParts& parts, std::uint32_t tp) {
  for (const Attention& attention : parts.attentions) {
    if (attention.heads % tp != 0)
      return formatted("--tp {} does not divide the model's {}", tp, count_of(attention.heads, "attention head"));
  }
  for (const Activation& inner : parts.activations) {
    if (inner.width % tp != 0) return formatted("--tp {} does not divide a feed-forward width of {}", tp, inner.width);
  }
  return {};
}

std::string sequence_obstacle(std::string_view framework, const Job& job, const RunSettings& settings) {
  if (settings.cp > 1 && job.plain_attention)
    return formatted("{} runs --cp {} only with --attention flash", framework, settings.cp);
  if (settings.cp > 1 && job.seq_len % (std::uint64_t{2} * settings.cp) != 0)
    return formatted("--seq-len {} is no multiple of twice --cp {}", job.seq_len, settings.cp);
  if (const std::uint32_t tokens = job.seq_len / settings.cp; settings.sequence_parallel && tokens % settings.tp != 0) {
    return formatted("with --sequence-parallel yes, --tp {} must divide {}", settings.tp,
                     settings.cp > 1 ? formatted("the {} tokens that --cp {} leaves of a sequence", tokens, settings.cp)
                                     : formatted("--seq-len {}", tokens));
  }
  return {};
}

std::string fp8_obstacle(const Architecture& model, const BlockParts& parts, const Job& job,
                         const RunSettings& settings) {
  if (!job.fp8) return {};
  constexpr std::int64_t unit = 16;
  std::string obstacle;
  const auto need = [&](std::string_view what, std::int64_t size, std::string_view flag = {}, std::uint32_t ways = 1) {
    if (size % (unit * ways) == 0 || !obstacle.empty()) return;
    obstacle = formatted("--precision fp8 needs multiples of {} on each GPU, but {} is {}{}", unit, what, size,
                         ways > 1 ? formatted(", over {} {}", flag, ways) : "");
  };
  need("the hidden size", model.hidden_size);
  for (const Attention& attention : parts.attentions)
    need("the attention's width", attention.heads * attention.value_size, "--tp", settings.tp);
  for (const Activation& inner : parts.activations) need("a feed-forward width", inner.width, "--tp", settings.tp);
  for (const Experts& experts : parts.experts) need("an expert's width", experts.inner.width);
  need("a micro-batch's count of tokens", std::int64_t{job.seq_len} * settings.microbatch_size, "--cp", settings.cp);
  return obstacle;
}

}  // namespace pipeplan
