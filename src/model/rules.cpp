#include "pipeplan/rules.h"

#include <array>

#include "support/names.h"

namespace pipeplan {
namespace {

// In the order of the enumeration. docs/rules.md is checked against this table.
constexpr auto rule_table = std::to_array<RuleInfo>({
    {Rule::syntax, "syntax", "The text is not in the format.",
     "The file is cut short, is not well-formed, repeats or misspells a key, has a value of the wrong type, or has a "
     "cell that is no action. A layout that a runtime would refuse but that is plain to read, such as a CSV with "
     "semicolons, is `portability` instead.",
     "Mend the text at the place shown, or generate the file again."},
    {Rule::limit, "limit", "The file is past a size limit.",
     "A file may have 4,096 devices, 65,536 ops and 20 million blocks, and nest JSON 64 deep; its times and memory "
     "must fit 64-bit integers. Most often a mistyped number claims far more than was meant.",
     "Correct the number, use a coarser unit, or plan fewer micro-batches and extend along the repetend."},
    {Rule::placement, "placement", "An op is not on a fixed set of existing devices.",
     "An op has no device, an unknown one, or different ones for different micro-batches, although its weights live "
     "in one place. torchtitan also needs stage s on rank s mod P, or the stages in a V.",
     "Give each stage the same existing devices for every micro-batch."},
    {Rule::workload_mismatch, "workload-mismatch", "The file was made for another run.",
     "The file's devices, chunks, micro-batches, ops or costs are not those of the workload or flags that it is "
     "checked against. A Tessel plan with fewer micro-batches passes if it extends to the run's count.",
     "Generate the file again for this run, or keep its order with `convert --retime`."},
    {Rule::missing_block, "missing-block", "A block is not scheduled.",
     "Every op must run once for every micro-batch. Without a forward its consumers wait for ever; without a "
     "backward the gradients are silently wrong.",
     "Add the block, or correct the number of micro-batches."},
    {Rule::duplicate_block, "duplicate-block", "A block is scheduled twice.",
     "An op runs more than once for one micro-batch, or has both a full backward and a split one. A repeated "
     "backward adds its gradient twice.",
     "Remove the copy, or correct its micro-batch number."},
    {Rule::unknown_block, "unknown-block", "A block is not part of the run.",
     "A block names an op that the workload lacks, or a micro-batch past the count. Micro-batches are numbered "
     "from 0.",
     "Correct the op's name or the micro-batch number, or remove the block."},
    {Rule::collision, "collision", "Two blocks overlap on a device.",
     "A device runs one block at a time, and an op on several devices occupies them all at once. The textbook 1F1B "
     "formula collides when an embedding or a head is spread over every device.",
     "Start the later block after the earlier ends; `convert --retime` does so for the whole file."},
    {Rule::dependency, "dependency", "A block starts before its input has arrived.",
     "A block must wait for its predecessors of the same micro-batch, plus the delay between their devices. A bundle "
     "acts as one block: back to back, after all of its inputs, with its outputs leaving at its end. A send follows "
     "its compute and precedes its wait, and a receive precedes its compute.",
     "Move the block after its input; `convert --retime` keeps the order and times it anew."},
    {Rule::deadlock, "deadlock", "The order can never finish.",
     "Devices wait for each other in a cycle: each needs a block that another will run only later. In PyTorch's comms "
     "form a compute needs the peer's send, and a WAIT_SEND_F or WAIT_SEND_B the peer's receive. The finding prints "
     "the whole cycle. On a cluster this is a hang.",
     "Move one of the awaited blocks ahead of the block that its device is stuck at, or a WAIT_ cell of the cycle "
     "later in its row."},
    {Rule::memory, "memory", "A device exceeds its memory limit.",
     "The running total of the memory changes of a device's blocks, on top of its static memory, is above the limit "
     "in the file, the workload or `--memory-limit`. Or a rank of a comms CSV has more pending sends than the "
     "workload's `max_outstanding_sends`.",
     "Admit fewer micro-batches at a time: `generate 1f1b` and `optimize` keep within the limit. For pending sends, "
     "load the compute-only form with `max_outstanding_sends` set."},
    {Rule::repetend, "repetend", "The steady state cannot be repeated.",
     "nnScaler adds micro-batches by repeating the blocks that start in the repetend, and does not check the result. "
     "It is an error if the extension is invalid, or if the repetend is null under `--target nnscaler`. It is a "
     "warning if the window does not hold exactly one block per op and at least one per device.",
     "Generate the plan again with enough micro-batches to reach a steady state."},
    {Rule::budget, "budget", "The schedule is slower than allowed.",
     "The makespan is above `--max-makespan`, or the share of time that devices are idle is above `--max-bubble`. "
     "Budgets make a change that slows a schedule fail in CI.",
     "Find a shorter schedule with `optimize --from FILE`, or raise the budget."},
    {Rule::portability, "portability", "The file's own runtime would not load it.",
     "pipeplan reads files as editors and spreadsheets save them, but PyTorch and nnScaler do not: a byte-order "
     "mark, a blank line or a semicolon stops them. PyTorch 2.16 also refuses the comms form of 2.13, which has no "
     "WAIT_ cell. It is a warning, and an error under `--target`. A first "
     "forward of more than one step, which crashes nnScaler's own policy, stays a warning.",
     "Write the clean form with `convert`."},
    {Rule::message_order, "message-order", "Sends and receives are in different orders.",
     "PyTorch's messages carry no tag: from one rank to another, the n-th send meets the n-th receive, forwards and "
     "backwards together. When the orders differ, tensors are swapped and the gradients are wrong with no error, or "
     "the run hangs.",
     "Let `convert --to torch-comms-csv` place the messages anew."},
    {Rule::unmatched_message, "unmatched-message", "A send, its wait or its receive is missing or extra.",
     "Each edge between two ranks needs exactly one send, one WAIT_SEND_F or WAIT_SEND_B and one receive, and an edge "
     "within a rank has none. Otherwise PyTorch refuses the file, or the run hangs or crashes.",
     "Let `convert --to torch-comms-csv` place the messages anew."},
    {Rule::grad_reduction, "grad-reduction", "A stage's gradients are not reduced exactly once.",
     "In PyTorch's comms form, each stage with backwards needs exactly one REDUCE_GRAD, after its last B or W. "
     "Otherwise its gradients are scaled wrongly, with no error. One WAIT_REDUCE_GRAD must follow it, before the "
     "rank's next REDUCE_GRAD, or PyTorch refuses the file.",
     "Let `convert --to torch-comms-csv` place REDUCE_GRAD and its wait anew."},
    {Rule::sharding, "sharding", "UNSHARD and RESHARD do not enclose a stage's compute.",
     "If a stage has any UNSHARD or RESHARD, they must alternate, begin with UNSHARD, end with RESHARD, and enclose "
     "all of its compute and at least one compute each. Otherwise the run crashes under FSDP. A missing last RESHARD "
     "is only a warning if REDUCE_GRAD, which also reshards, follows the stage's last compute: then only a step after "
     "eval() crashes.",
     "Let `convert --to torch-comms-csv` place them anew."},
    {Rule::loss_order, "loss-order", "The last stage's forwards are out of order.",
     "PyTorch keeps losses in the order that it computes them and looks them up by micro-batch number, so the last "
     "stage must run its forwards in order. Otherwise losses pair with the wrong micro-batch.",
     "Run the last stage's forwards in micro-batch order."},
    {Rule::legacy_dialect, "legacy-dialect", "The file uses PyTorch's old BW cells.",
     "Old files wrote BW for today's B, and B for today's I. Current PyTorch rejects them.",
     "Upgrade the file with `convert`."},
    {Rule::blocking_send, "blocking-send", "The order may hang on NCCL.",
     "The file finishes where posting a message returns at once, as on gloo, but not under NCCL's rules: a rank waits "
     "at each send until it is received, and all messages between two ranks, both ways, run in the order posted. It is "
     "a warning. Under `--target torchtitan`, which gives each direction its own process group, opposite directions "
     "share no order.",
     "Let `convert --to torch-comms-csv` place the messages anew."},
    {Rule::split_backward, "split-backward", "A split backward would lose gradients.",
     "When all stages before a stage are frozen, its input needs no gradient, and PyTorch's I and W then leave its "
     "weights without one too, with no error. That is an error under a PyTorch target, and otherwise a warning in a "
     "CSV; a CSV needs `--workload` to show which stages are frozen. Under `--target torchtitan` any I or W is a "
     "warning, as its default loss then gives the last norm no gradient.",
     "Give the stage full backwards, as `generate` and `optimize` do. For torchtitan, choose a kind with full "
     "backwards, or plain cross-entropy."},
    {Rule::missing_file, "missing-file", "A file that should be checked cannot be read.",
     "A path or a pattern in `pipeplan.json` matches no file; or a file that it lists, or an entry of a directory, is "
     "a "
     "link that leads nowhere or may not be read. The other files are still checked.",
     "Restore the file or its permissions, or mend the list."},
    {Rule::launch, "launch", "The framework would refuse these settings.",
     "Under `--target megatron`, a launch argument does not suit the layers, the parallel degrees or the batch, so the "
     "job would stop as it starts; or its value is known only when the script runs. A schedule fails if Megatron-LM, "
     "which loads none, does not run its order. A warning says what could not be checked.",
     "Use the setting that the finding gives. For a script with variables, pipe its arguments to `check -`."},
});

static_assert(follows_enumeration(rule_table, &RuleInfo::rule));

}  // namespace

std::span<const RuleInfo> rules() { return rule_table; }

const RuleInfo& info(Rule rule) { return rule_table.at(static_cast<std::size_t>(rule)); }

const RuleInfo& find_rule(std::string_view name) { return find_named(rule_table, "rule", name); }

std::string_view to_string(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

}  // namespace pipeplan
