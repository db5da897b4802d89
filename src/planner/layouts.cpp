#include "planner/layouts.h"

#include <algorithm>

#include "runtimes/megatron/layer_layout.h"
#include "support/text.h"

namespace pipeplan {
namespace {

std::size_t count_role(const Architecture& model, LayerRole role) {
  return std::ranges::count(model.modules, role, &Module::role);
}

/// The cut after each letter but the last, `L`. `E` stands for all that comes before the first block.
Cuts letter_ends(const Architecture& model) {
  Cuts ends;
  for (std::uint32_t index = 0; index < model.modules.size(); ++index) {
    const LayerRole role = model.modules[index].role;
    if (role != LayerRole::block && role != LayerRole::mtp) continue;
    if (ends.empty()) ends.push_back(index);
    ends.push_back(index + 1);
  }
  return ends;
}

std::string all_letters(const Architecture& model) {
  return formatted("E{}{}L", std::string(count_role(model, LayerRole::block), 't'),
                   std::string(count_role(model, LayerRole::mtp), 'm'));
}

}  // namespace

std::string read_layout(std::string_view text, const Architecture& model, const SplitFormat& format) {
  std::string layout;
  try {
    layout = expand_layout(text);
  } catch (const InputError& error) {
    throw Error(formatted("--layout {}", error.what()));
  }
  const std::size_t blocks = count_role(model, LayerRole::block);
  const std::size_t multi_token = count_role(model, LayerRole::mtp);
  const auto refuse = [&](std::string_view fault) {
    throw Error(formatted("--layout {}; '{}' would do, or leave it out", fault,
                          mended_layout(layout, stage_count(layout), blocks, multi_token)));
  };
  if (const std::size_t count = std::ranges::count(layout, 't'); count != blocks)
    refuse(formatted("has {}, but the model has {}", count_of(count, "block"), blocks));
  if (const std::size_t count = std::ranges::count(layout, 'm'); count != multi_token)
    refuse(formatted("has {}, but --mtp-layers is {}", count_of(count, "multi-token layer"), multi_token));
  std::string letters = layout;
  std::erase(letters, '|');
  if (letters != all_letters(model) || layout.front() != 'E' || layout.back() != 'L')
    refuse("must begin with E and end with L, once each, and have each m after every t");
  if (multi_token > 0 && layout.rfind('m') - layout.find('m') >= multi_token)
    refuse("must have all its multi-token layers in one stage");
  if (!format.allows_empty_stages && layout.find("||") != std::string::npos)
    throw Error(formatted("--layout has an empty stage, which {} cannot run; give each stage a layer", format.name));
  return layout;
}

std::uint32_t stage_count(std::string_view layout) {
  return static_cast<std::uint32_t>(std::ranges::count(layout, '|') + 1);
}

std::string even_layout(const Architecture& model, std::uint32_t stages) {
  const std::size_t blocks = count_role(model, LayerRole::block);
  std::vector<std::string> words;
  words.reserve(stages);
  for (std::uint32_t stage = 0; stage < stages; ++stage)
    words.emplace_back(blocks / stages + (stage < blocks % stages ? 1 : 0), 't');
  return formatted("E{}{}L", join(words, "|"), std::string(count_role(model, LayerRole::mtp), 'm'));
}

Cuts cuts_of(std::string_view layout, const Architecture& model) {
  const Cuts ends = letter_ends(model);
  Cuts cuts = {0};
  std::size_t letters = 0;
  for (const char letter : layout) {
    if (letter == '|') cuts.push_back(ends[letters - 1]);
    letters += letter == '|' ? 0 : 1;
  }
  cuts.push_back(static_cast<std::uint32_t>(model.modules.size()));
  return cuts;
}

std::string layout_of(const Cuts& cuts, const Architecture& model) {
  const Cuts ends = letter_ends(model);
  const std::string letters = all_letters(model);
  std::string layout;
  std::size_t written = 0;
  for (std::size_t cut = 1; cut + 1 < cuts.size(); ++cut) {
    const std::size_t before = std::ranges::upper_bound(ends, cuts[cut]) - ends.begin();
    layout.append(letters, written, before - written) += '|';
    written = before;
  }
  return layout.append(letters, written);
}

}  // namespace pipeplan
