#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

// Acts out a training step as PyTorch would, with ranks and untagged message queues. It shares no code with the
// checker, so that the two can be compared.
namespace pipeplan::cluster {

/// Each rank's cells, as text.
using Cells = std::vector<std::vector<std::string>>;

struct Deed {
  int stage = 0;
  std::string word;
  int microbatch = -1;
};

inline std::vector<Deed> deeds_of(std::string cell) {
  if (cell[0] == '(') cell = cell.substr(1, cell.find(')') - 1);
  std::vector<Deed> deeds;
  std::istringstream members(cell);
  for (std::string member; std::getline(members, member, ';');) {
    const std::size_t word = member.find_first_not_of("0123456789");
    const std::size_t number = member.find_first_of("0123456789", word);
    deeds.push_back({std::stoi(member), member.substr(word, number - word),
                     number == std::string::npos ? -1 : std::stoi(member.substr(number))});
  }
  return deeds;
}

enum class Backend : std::uint8_t {
  gloo,           ///< A send returns at once.
  nccl,           ///< A send blocks until its receive, and two ranks' messages in both directions share one order.
  nccl_per_edge,  ///< A send blocks until its receive, and each direction has its own process group.
};

class Cluster {
 public:
  Cluster(const Cells& cells, Backend backend)
      : cells_(cells), backend_(backend), next_(cells.size()), reducing_stages_(cells.size()) {}

  /// Whether every rank finishes, with the right gradients and no message left over.
  bool trains() {
    try {
      survey();
      for (bool moved = true; moved;) {
        moved = false;
        for (int rank = 0; rank < std::ssize(cells_); ++rank) moved |= step(rank);
      }
      audit();
      return true;
    } catch (const Wrong&) {
      return false;
    }
  }

 private:
  struct Wrong {};
  using Tensor = std::tuple<char, int, int>;  ///< 'F' or 'B', the stage that made it, the micro-batch.

  struct Stage {
    int rank = 0;
    bool uses_fsdp = false;
    bool gathered = false;
    bool used = false;
    bool freed_by_reduction = false;
    int reductions = 0;
    int losses = 0;
    std::set<int> forwards, gradients, weights;
  };

  /// The n-th tensor sent lands in the n-th buffer posted.
  struct Channel {
    std::vector<Tensor> sent, posted;
  };

  static void require(bool condition) {
    if (!condition) throw Wrong();
  }

  void survey() {
    for (int rank = 0; rank < std::ssize(cells_); ++rank) {
      for (const std::string& cell : cells_[rank]) {
        for (const Deed& deed : deeds_of(cell)) {
          Stage& stage = stages_.try_emplace(deed.stage, Stage{rank}).first->second;
          require(stage.rank == rank);
          stage.uses_fsdp |= deed.word.ends_with("SHARD");
          comms_ |= deed.word.size() > 1 && !deed.word.ends_with("REDUCE_GRAD");
          microbatches_ = std::max(microbatches_, deed.microbatch + 1);
        }
      }
    }
    require(stages_.rbegin()->first + 1 == std::ssize(stages_));
  }

  int rank_of(int stage) {
    require(stages_.contains(stage));
    return stages_[stage].rank;
  }

  /// The tensor that a compute or a receive takes from a neighbouring stage.
  static Tensor wanted_by(const Deed& deed) {
    const bool forward = deed.word.back() == 'F';
    return {forward ? 'F' : 'B', deed.stage + (forward ? -1 : 1), deed.microbatch};
  }

  bool has_arrived(int rank, const Deed& deed) {
    const Tensor tensor = wanted_by(deed);
    if (deed.word == "W" || !stages_.contains(std::get<1>(tensor))) return true;
    const int peer = rank_of(std::get<1>(tensor));
    if (peer == rank) return true;
    if (!comms_) return made_.contains(tensor);
    const Channel& channel = channels_[{peer, rank}];
    const auto buffer = std::ranges::find(channel.posted, tensor);
    require(buffer != channel.posted.end());
    return buffer - channel.posted.begin() < std::ssize(channel.sent);
  }

  void compute(const Deed& deed) {
    Stage& stage = stages_[deed.stage];
    const Tensor input = wanted_by(deed);
    const int microbatch = deed.microbatch;
    require(stage.gathered || !stage.uses_fsdp);
    require(deed.word == "W" || !stages_.contains(std::get<1>(input)) || made_.contains(input));
    stage.used = true;
    if (deed.word == "F") {
      require(stage.forwards.insert(microbatch).second);
      require(stages_.contains(deed.stage + 1) || stage.losses++ == microbatch);
      made_.insert({'F', deed.stage, microbatch});
    }
    if (deed.word == "B" || deed.word == "I") {
      require(stage.forwards.contains(microbatch) && stage.gradients.insert(microbatch).second);
      made_.insert({'B', deed.stage, microbatch});
    }
    if (deed.word == "B" || deed.word == "W") {
      require(stage.gradients.contains(microbatch) && stage.weights.insert(microbatch).second && stage.reductions == 0);
    }
  }

  /// NCCL's rule: the messages of two ranks run in the order posted, each together with the other rank's n-th.
  bool meets_a_receive(int rank, int peer) {
    const std::string ours = streams_[{rank, peer}] + 's';
    const std::string& theirs = streams_[{peer, rank}];
    return ours.size() <= theirs.size() && std::equal(ours.begin(), ours.end(), theirs.begin(), std::not_equal_to());
  }

  bool send(int rank, const Deed& deed) {
    const Tensor tensor{deed.word.back(), deed.stage, deed.microbatch};
    const int peer = rank_of(deed.stage + (deed.word == "SEND_F" ? 1 : -1));
    require(made_.contains(tensor) && peer != rank);
    Channel& channel = channels_[{rank, peer}];
    if (backend_ == Backend::nccl && !meets_a_receive(rank, peer)) return false;
    if (backend_ == Backend::nccl_per_edge && channel.posted.size() <= channel.sent.size()) return false;
    streams_[{rank, peer}] += 's';
    pending_sends_[tensor] = {&channel, channel.sent.size()};
    channel.sent.push_back(tensor);
    return true;
  }

  /// False until the peer has posted a buffer for the send.
  bool wait_for_send(const Deed& deed) {
    const auto pending = pending_sends_.find({deed.word.back(), deed.stage, deed.microbatch});
    require(pending != pending_sends_.end());
    const auto [channel, index] = pending->second;
    if (channel->posted.size() <= index) return false;
    pending_sends_.erase(pending);
    return true;
  }

  void receive(int rank, const Deed& deed) {
    std::vector<Tensor>& posted = channels_[{rank_of(std::get<1>(wanted_by(deed))), rank}].posted;
    require(std::ranges::count(posted, wanted_by(deed)) == 0);
    posted.push_back(wanted_by(deed));
    streams_[{rank, rank_of(std::get<1>(wanted_by(deed)))}] += 'r';
  }

  void reduce_gradients(int rank, const Deed& deed) {
    Stage& stage = stages_[deed.stage];
    require(!std::exchange(reducing_stages_[rank], deed.stage));
    ++stage.reductions;
    stage.freed_by_reduction = stage.used;
  }

  void toggle_sharding(const Deed& deed) {
    Stage& stage = stages_[deed.stage];
    require(deed.word == "UNSHARD" ? !stage.gathered : stage.gathered && stage.used);
    stage.gathered = !stage.gathered;
    stage.used = stage.freed_by_reduction = false;
  }

  /// False when the rank has finished or must wait.
  bool step(int rank) {
    if (next_[rank] == cells_[rank].size()) return false;
    const std::vector<Deed> deeds = deeds_of(cells_[rank][next_[rank]]);
    const Deed& first = deeds.front();
    if (first.word.size() == 1) {
      if (!std::ranges::all_of(deeds, [&](const Deed& deed) { return has_arrived(rank, deed); })) return false;
      for (const Deed& deed : deeds) compute(deed);
    } else if (first.word.starts_with("SEND")) {
      if (!send(rank, first)) return false;
    } else if (first.word.starts_with("RECV")) {
      receive(rank, first);
    } else if (first.word.starts_with("WAIT_SEND")) {
      if (!wait_for_send(first)) return false;
    } else if (first.word == "REDUCE_GRAD") {
      reduce_gradients(rank, first);
    } else if (first.word == "WAIT_REDUCE_GRAD") {
      require(std::exchange(reducing_stages_[rank], std::nullopt) == first.stage);
    } else {
      toggle_sharding(first);
    }
    ++next_[rank];
    return true;
  }

  void audit() const {
    for (std::size_t rank = 0; rank < cells_.size(); ++rank)
      require(next_[rank] == cells_[rank].size() && !reducing_stages_[rank]);
    require(pending_sends_.empty());
    for (const auto& [ends, channel] : channels_) require(channel.sent == channel.posted);
    for (const auto& [number, stage] : stages_) {
      require(std::ssize(stage.forwards) == microbatches_ && std::ssize(stage.weights) == microbatches_);
      require((!stage.gathered || stage.freed_by_reduction) && stage.reductions == (comms_ ? 1 : 0));
    }
  }

  const Cells& cells_;
  Backend backend_;
  bool comms_ = false;
  int microbatches_ = 0;
  std::vector<std::size_t> next_;
  std::vector<std::optional<int>> reducing_stages_;  ///< Per rank, the stage whose REDUCE_GRAD has had no wait.
  std::map<int, Stage> stages_;
  std::map<std::pair<int, int>, Channel> channels_;
  std::map<std::pair<int, int>, std::string> streams_;  ///< What a rank has posted to a peer: 's' or 'r' for each.
  std::map<Tensor, std::pair<const Channel*, std::size_t>> pending_sends_;  ///< With each one's index in `sent`.
  std::set<Tensor> made_;
};

}  // namespace pipeplan::cluster
