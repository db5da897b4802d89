#include "partition/pieces.h"

#include <algorithm>
#include <numeric>

namespace pipeplan {
namespace {

std::uint32_t piece_of(const Cuts& places, std::size_t layer) {
  return static_cast<std::uint32_t>(std::ranges::upper_bound(places, layer) - places.begin() - 1);
}

bool is_trainable_piece(const LayerModel& model, const Cuts& places, std::uint32_t piece) {
  return std::ranges::any_of(model.layers.begin() + places[piece], model.layers.begin() + places[piece + 1],
                             &Layer::is_trainable);
}

}  // namespace

Cuts cut_places(const LayerModel& model) {
  Cuts places = {0};
  for (std::uint32_t end = 1; end <= model.layers.size(); ++end) {
    if (end == model.layers.size() || !model.layers[end - 1].keep_with_next) places.push_back(end);
  }
  return places;
}

std::uint32_t count_trainable_pieces(const LayerModel& model) {
  const Cuts places = cut_places(model);
  std::uint32_t count = 0;
  for (std::uint32_t piece = 0; piece + 1 < places.size(); ++piece)
    count += is_trainable_piece(model, places, piece) ? 1 : 0;
  return count;
}

bool CutRanges::admit_a_split() const { return std::ranges::equal(lowest, highest, std::ranges::less_equal()); }

Pieces::Pieces(const LayerModel& model, std::uint32_t stages, Backwards backwards)
    : places_(cut_places(model)),
      stages_(stages),
      fewest_(model.allows_empty_stages ? 0 : 1),
      frozen_(piece_of(places_, frozen_layers(model, backwards))),
      tail_(piece_of(places_,
                     std::ranges::find(model.layers.begin(), model.layers.end() - 1, LayerRole::mtp, &Layer::role) -
                         model.layers.begin())) {
  if (!model.needs_trainable_stages) return;
  earliest_ends_.assign(count() + 1, count() + 1);
  for (std::uint32_t piece = count(); piece-- > 0;)
    earliest_ends_[piece] = is_trainable_piece(model, places_, piece) ? piece + 1 : earliest_ends_[piece + 1];
}

Cuts Pieces::in_layers(Cuts cuts) const {
  for (std::uint32_t& cut : cuts) cut = places_[cut];
  return cuts;
}

Cuts Pieces::in_pieces(Cuts cuts) const {
  for (std::uint32_t& cut : cuts) cut = piece_of(places_, cut);
  return cuts;
}

CutRanges Pieces::ranges(std::uint32_t frozen, std::uint32_t frozen_stages) const {
  const auto less = [](std::uint32_t place, std::uint32_t room) { return place - std::min(place, room); };
  CutRanges ranges{Cuts(stages_ + 1), Cuts(stages_ + 1)};
  for (std::uint32_t cut = 1; cut <= stages_; ++cut) {
    std::uint32_t& highest = ranges.highest[cut] = less(count(), stages_ - cut);
    if (fewest_ == 0) highest = std::max(highest, tail_);
    if (cut <= frozen_stages) {
      ranges.lowest[cut] = 1 + fewest_ * (cut - 1);
      highest = std::min(highest, less(frozen, fewest_ * (frozen_stages - cut)));
    } else {
      ranges.lowest[cut] = frozen + 1 + fewest_ * (cut - frozen_stages - 1);
    }
  }
  ranges.lowest.back() = std::max(ranges.lowest.back(), count());
  if (earliest_ends_.empty()) return ranges;
  for (std::uint32_t cut = 1; cut <= stages_; ++cut)
    ranges.lowest[cut] = std::max(ranges.lowest[cut], get_earliest_end(ranges.lowest[cut - 1]));
  for (std::uint32_t cut = stages_; --cut > 0;) {
    const auto starts = std::ranges::upper_bound(earliest_ends_, ranges.highest[cut + 1]) - earliest_ends_.begin();
    ranges.highest[cut] = std::min(ranges.highest[cut], less(static_cast<std::uint32_t>(starts), 1));
  }
  return ranges;
}

double Pieces::splits() const {
  // An empty stage is like one with a piece of padding.
  const std::uint32_t places = count() - 1 + (fewest_ == 0 && stages_ > 2 ? stages_ - 2 : 0);
  const std::uint32_t cuts = std::min(stages_ - 1, places + 1 - stages_);
  double splits = 1;
  for (std::uint32_t cut = 0; cut < cuts && splits <= 1e9; ++cut) splits = splits * (places - cut) / (cut + 1);
  return splits;
}

Cuts even_split(const LayerModel& model, std::uint32_t stages) {
  const Pieces pieces(model, stages);
  Cuts ends;  // Of the pieces that count.
  for (std::uint32_t end = 1; model.config && end <= pieces.count(); ++end) {
    if (model.layers[pieces.first_layer(end) - 1].role == LayerRole::block) ends.push_back(end);
  }
  if (ends.size() < stages) {
    ends.resize(pieces.count());
    std::iota(ends.begin(), ends.end(), 1);
  }
  Cuts cuts = pieces.ranges().highest;
  for (std::size_t stage = 1; stage < stages; ++stage) {
    const std::size_t before = stage * (ends.size() / stages) + std::min(stage, ends.size() % stages);
    cuts[stage] = std::min(cuts[stage], ends[before - 1]);
  }
  return pieces.in_layers(cuts);
}

}  // namespace pipeplan
