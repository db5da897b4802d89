#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeplan/figures.h"
#include "pipeplan/view.h"

// How all views put numbers and names. Results are printable, but not yet escaped for markup.
namespace pipeplan {

/// A fraction as "27.3%".
std::string percent(double fraction);
/// Rounded to two places, or to four digits where that is more: 1523.44, 18.52, 0.3333. `span` is a length, such as
/// a block's that starts at `number`, which must still show.
Decimal short_number(Decimal number, Decimal span = 0);
/// A short number with the workload's unit, if it has one: "18.5 ms".
std::string time_text(const Workload& workload, Decimal time, Decimal span = 0);
/// From a million up an amount is taken for bytes: "6 GiB".
std::string short_memory_text(Decimal amount);
/// The same, but never less than the amount: for a limit that is to hold it.
std::string least_limit_text(Decimal amount);
/// The device's name, or else its number.
std::string device_name(const Workload& workload, DeviceId device);
/// Its name, or else "device 3".
std::string device_title(const Workload& workload, DeviceId device);
/// Each device's name or else its number, after `number_prefix`. They are distinct, and at most `width` columns wide.
std::vector<std::string> get_device_labels(const Workload& workload, std::size_t width,
                                           std::string_view number_prefix = "");
/// "4 devices, 8 micro-batches, 64 blocks". `microbatches` replaces the timetable's count.
std::string size_text(const Timetable& timetable, std::optional<std::uint32_t> microbatches = {});
/// "optimal", or how far from it at most.
std::string optimality_text(const Figures& figures);

/// "embed.F", cut if it is very long: it may be repeated for each block.
std::string op_name(const Workload& workload, OpId op);
/// "embed.F#3".
std::string block_name(const Workload& workload, Block block);
/// "4", or under a limit "4 of 6".
std::string peak_text(const Workload& workload, DeviceId device, Decimal peak);
/// "line 3, column 14"; empty when the finding has no place in the file.
std::string place_text(const std::optional<Place>& place);
/// "collision (3), memory".
std::string broken_rules(const Report& report, Severity severity);
/// One line for a picture: its size, its figures or that it is invalid, and how many warnings it has.
std::string headline(const View& view);

/// The least of 1, 2, 5, 10, 20 and so on that reaches `least`: the distance between an axis's labels.
Ticks round_step(double least);

}  // namespace pipeplan
