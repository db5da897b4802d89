#pragma once

#include <initializer_list>
#include <string_view>

namespace pipeplan {

/// The name under which kinds() lists the kind that `word` spells, or the entry of `other_names` that it spells, such
/// as "best". Throws Error, with the nearest name, for any other word.
std::string_view resolve_kind_name(std::string_view word, std::initializer_list<std::string_view> other_names = {});

}  // namespace pipeplan
