#include <algorithm>
#include <array>

#include "estimate/architecture.h"
#include "estimate/families/families.h"
#include "io/json_writer.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

struct Family {
  std::string_view name;  ///< Its `model_type`.
  std::string_view model_class;
  Architecture (*read)(const ConfigKeys& config);
};

template <Decoder (*Read)(const ConfigKeys&)>
Architecture decoder_of(const ConfigKeys& config) {
  return build_decoder(Read(config));
}

constexpr std::array family_table = {
    Family{"llama", "LlamaForCausalLM", decoder_of<families::llama>},
    Family{"mistral", "MistralForCausalLM", decoder_of<families::mistral>},
    Family{"mixtral", "MixtralForCausalLM", decoder_of<families::mixtral>},
    Family{"qwen2", "Qwen2ForCausalLM", decoder_of<families::qwen2>},
    Family{"qwen3", "Qwen3ForCausalLM", decoder_of<families::qwen3>},
    Family{"qwen3_moe", "Qwen3MoeForCausalLM", decoder_of<families::qwen3_moe>},
    Family{"deepseek_v2", "DeepseekV2ForCausalLM", decoder_of<families::deepseek_v2>},
    Family{"deepseek_v3", "DeepseekV3ForCausalLM", decoder_of<families::deepseek_v3>},
    Family{"kimi_k2", "DeepseekV3ForCausalLM", decoder_of<families::deepseek_v3>},
    Family{"glm4_moe", "Glm4MoeForCausalLM", decoder_of<families::glm4_moe>},
    Family{"gpt_oss", "GptOssForCausalLM", decoder_of<families::gpt_oss>},
    Family{"gemma2", "Gemma2ForCausalLM", decoder_of<families::gemma2>},
    Family{"gemma3_text", "Gemma3ForCausalLM", decoder_of<families::gemma3>},
    Family{"phi3", "Phi3ForCausalLM", decoder_of<families::phi3>},
    Family{"olmo2", "Olmo2ForCausalLM", decoder_of<families::olmo2>},
    Family{"gpt_neox", "GPTNeoXForCausalLM", decoder_of<families::gpt_neox>},
    Family{"gpt2", "GPT2LMHeadModel", decoder_of<families::gpt2>},
    Family{"t5", "T5ForConditionalGeneration", families::t5},
    Family{"mt5", "MT5ForConditionalGeneration", families::mt5},
};

const JsonValue* named_class(const JsonValue& object) {
  const JsonValue* classes = object.given("architectures");
  return classes == nullptr || classes->array().empty() ? nullptr : &classes->array().front();
}

std::string other_routes(std::string_view path) {
  return formatted(
      "\nMake a model file from it in Python, and give that instead:\n"
      "  import pipeplan.transformers; pipeplan.transformers.describe({}, \"model.json\")\n"
      "Or list its costs in a layers file; see 'pipeplan partition --help'",
      json_string(path.ends_with(".json") ? path : "config.json"));
}

const Family& family_of(const JsonValue& object, std::string_view path) {
  const JsonValue* type = object.given("model_type");
  const JsonValue* name = type != nullptr ? type : named_class(object);
  if (name == nullptr) object.fail("the config has no 'model_type'");
  for (const Family& family : family_table) {
    if (name->string() == (type != nullptr ? family.name : family.model_class)) return family;
  }
  name->fail(formatted("the family {} is not built in{}", quote(name->string()), other_routes(path)));
}

/// Returns a note on the dimensions that took defaults. Throws InputError for one that the config spells differently.
std::string review_keys(const JsonValue& object, const KeyLog& log) {
  std::vector<ConfigEntry> unread;
  for (const JsonValue& member : object.items) {
    if (member.is_null() || std::ranges::contains(log.read, member.key)) continue;
    if (member.type == JsonValue::Type::array || member.type == JsonValue::Type::object) continue;
    // A real number or a string is no default's value.
    const bool is_integer = member.type == JsonValue::Type::integer || member.type == JsonValue::Type::boolean;
    unread.push_back({member.key, is_integer ? member.number : -1});
  }
  const std::expected<std::string, Misspelling> review = review_defaulted_keys(unread, log.defaulted);
  if (!review) throw InputError(Rule::syntax, review.error().message, object.at(review.error().key).key_offset);
  return *review;
}

}  // namespace

Architecture parse_config(const JsonValue& object, std::string_view path) {
  const Family& family = family_of(object, path);
  KeyLog log;
  Architecture model = family.read(ConfigKeys(object, &log));
  if (std::string note = review_keys(object, log); !note.empty()) model.notes.push_back(std::move(note));
  require_within_limits(model, object);
  model.facts.model_type = family.name;
  model.facts.parameters = model.parameters();
  model.config = object;
  const JsonValue* name = named_class(object);
  if (name != nullptr && name->string() != family.model_class) {
    model.notes.push_back(
        formatted("the config names {}; the layers are those of {}", quote(name->string()), family.model_class));
  }
  return model;
}

InputError explained_fault(const InputError& fault, const Source& source) {
  const std::string_view text = source.text();
  const std::string_view rest = text.substr(std::min(text.size(), fault.offset().value_or(text.size())));
  const bool is_config = text.find("\"model_type\"") != std::string_view::npos &&
                         text.find("\"pipeplan-model\"") == std::string_view::npos;
  for (const std::string_view word : {"Infinity", "-Infinity", "NaN"}) {
    if (!is_config || !rest.starts_with(word)) continue;
    return {fault.rule(),
            formatted("this config is not strict JSON, which has no {}{}", word, other_routes(source.path())),
            fault.offset()};
  }
  return fault;
}

}  // namespace pipeplan
