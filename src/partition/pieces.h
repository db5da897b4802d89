#pragma once

#include <cstdint>

#include "estimate/layers.h"
#include "generators/layout.h"

namespace pipeplan {

/// Where a cut may be, with 0 and the layer count.
Cuts cut_places(const LayerModel& model);

/// How many of the runs of layers that stay together have a trainable one.
std::uint32_t count_trainable_pieces(const LayerModel& model);

/// The lowest and the highest place of each cut.
struct CutRanges {
  Cuts lowest;
  Cuts highest;

  bool admit_a_split() const;
};

/// A model as the search sees it: each run of layers that stay together is one piece, and cuts count pieces.
class Pieces {
 public:
  Pieces(const LayerModel& model, std::uint32_t stages, Backwards backwards = Backwards::none);
  Pieces(const LayerModel& model, const Layout& layout) : Pieces(model, layout.stages(), layout.kind->backwards) {}

  std::uint32_t count() const { return static_cast<std::uint32_t>(places_.size() - 1); }
  /// How many at the start need no backward.
  std::uint32_t frozen() const { return frozen_; }
  /// The fewest that a stage may have.
  std::uint32_t fewest() const { return fewest_; }
  /// The lowest end of a stage that begins with piece `from`; above `count()` if there is none.
  std::uint32_t get_earliest_end(std::uint32_t from) const {
    return earliest_ends_.empty() ? from + fewest_ : earliest_ends_[std::min(from, count())];
  }
  /// The layer with which a piece begins; for `count()`, the layer count.
  std::uint32_t first_layer(std::uint32_t piece) const { return places_[piece]; }
  Cuts in_layers(Cuts cuts) const;
  Cuts in_pieces(Cuts cuts) const;

  /// Of all splits.
  CutRanges ranges() const { return ranges(0, 0); }
  /// Of those that freeze so many stages.
  CutRanges ranges(std::uint32_t frozen_stages) const { return ranges(frozen_, frozen_stages); }
  /// About how many splits there are, or else more than a billion.
  double splits() const;

 private:
  CutRanges ranges(std::uint32_t frozen, std::uint32_t frozen_stages) const;

  Cuts places_;
  std::uint32_t stages_;
  std::uint32_t fewest_;
  std::uint32_t frozen_;
  std::uint32_t tail_;  ///< No stage after this piece's is empty.
  Cuts earliest_ends_;  ///< Per piece and for `count()`. Empty unless each stage needs a trainable layer.
};

/// What people do by hand: equal layer counts, earlier stages taking the remainder. A config's embedding and head
/// do not count, as long as there is a block for every stage. Layers that stay together count as one.
Cuts even_split(const LayerModel& model, std::uint32_t stages);

}  // namespace pipeplan
