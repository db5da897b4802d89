#include "generators/modulo_row.h"

#include <algorithm>
#include <utility>

namespace pipeplan {

bool ModuloRow::take(Ticks start, Ticks duration) {
  if (std::exchange(untouched_, false)) gaps_.push_back({phase(start), period_});
  const auto found =
      std::ranges::find_if(gaps_, [&](const Gap& gap) { return phase(start - gap.start) + duration <= gap.length; });
  if (found == gaps_.end()) return false;
  const Gap before{found->start, phase(start - found->start)};
  const Gap after{phase(start + duration), found->length - before.length - duration};
  gaps_.erase(found);
  for (const Gap& rest : {before, after}) {
    if (rest.length > 0) gaps_.push_back(rest);
  }
  return true;
}

void ModuloRow::append_snug_starts(Ticks ready, Ticks duration, std::vector<Ticks>& starts) const {
  for (const Gap& gap : gaps_) {
    if (gap.length < duration) continue;
    starts.push_back(ready + phase(gap.start - ready));
    starts.push_back(ready + phase(gap.start + gap.length - duration - ready));
  }
}

bool ModuloRow::has_room_for(std::span<const Ticks> durations) const {
  std::vector<Gap> gaps = gaps_;
  for (const Ticks duration : durations) {
    Gap* tightest = nullptr;
    for (Gap& gap : gaps) {
      if (gap.length >= duration && (tightest == nullptr || gap.length < tightest->length)) tightest = &gap;
    }
    if (tightest == nullptr) return false;
    tightest->length -= duration;
  }
  return true;
}

}  // namespace pipeplan
