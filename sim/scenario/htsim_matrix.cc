#include <algorithm>
#include <cmath>
#include <functional>
#include <unordered_map>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "core/text_file.h"
#include "sim/scenario/imported_flows.h"
#include "sim/scenario/workload.h"

namespace fauxnic {
namespace {

constexpr uint32_t kDefaultPrio = 2'000'000;  // htsim's own.
constexpr size_t kPriorities = 8;
constexpr size_t kMaxTriggers = 3 * kMaxFlows;  // A flow can name three.

class MatrixReader {
 public:
  MatrixReader(std::string_view text, const std::string& name) : lines_(text, name), name_(name) {}

  absl::StatusOr<ImportedFlows> Read() && {
    while (lines_.Next()) FAUXNIC_RETURN_IF_ERROR(ReadLine());
    if (nodes_.line == 0 || connections_.line == 0) return RefuseHeader();
    FAUXNIC_RETURN_IF_ERROR(CheckTotal(connections_, file_.flows.size(), "connections"));
    FAUXNIC_RETURN_IF_ERROR(CheckTriggers());
    FAUXNIC_RETURN_IF_ERROR(CheckTotal(triggers_, file_.triggers.size(), "triggers"));
    MapPriorities();
    file_.nodes = nodes_.value;
    return std::move(file_);
  }

 private:
  struct Total {
    uint64_t value = 0;
    size_t line = 0;  // 0 until it is read.
  };

  struct TriggerUse {
    uint64_t id = 0;
    size_t line = 0;  // Of its definition, or until then of its first mention.
    bool defined = false;
    uint32_t waiters = 0;
    uint32_t activators = 0;
  };

  std::string At(size_t line, const std::string& text) const {
    return absl::StrCat(name_, ":", line, ": ", text);
  }

  absl::Status RefuseHeader() const {
    return lines_.Error("the file must begin with the lines \"Nodes N\" and \"Connections N\"");
  }

  absl::Status RefuseWord(std::string_view word, const std::string& choices) const {
    return lines_.Error(absl::StrCat("\"", std::string(word), "\" is not one of: ", choices));
  }

  absl::Status ReadLine() {
    const std::string_view first = lines_.words()[0];
    if (first.find("->") != std::string_view::npos) return ReadConnection();
    if (first == "trigger") return ReadTrigger();
    if (first == "Nodes") return ReadTotal(nodes_, kMaxHosts);
    if (first == "Connections") return ReadTotal(connections_, kMaxFlows);
    if (first == "Triggers") return ReadTotal(triggers_, kMaxTriggers);
    if (first != "Failures" && first != "failure") {
      return RefuseWord(first, "Nodes, Connections, Triggers, SRC->DST (without spaces), trigger");
    }
    if (first == "Failures" && lines_.Count(1, "Failures", 0).ok()) return absl::OkStatus();
    return lines_.Error("link failures can't be imported; take out the Failures and failure lines");
  }

  absl::Status ReadTotal(Total& total, uint64_t most) {
    const std::string what(lines_.words()[0]);
    if (total.line != 0) return lines_.Error(what + " is given twice");
    if (lines_.words().size() > 2) return lines_.Error(what + " takes one number");
    FAUXNIC_ASSIGN_OR_RETURN(total.value, lines_.Count(1, what, most));
    total.line = lines_.line();
    return absl::OkStatus();
  }

  absl::StatusOr<uint32_t> ReadNode(std::string_view text) const {
    const absl::StatusOr<uint64_t> node = ParseCount(text);
    if (!node.ok()) return lines_.Error("a connection begins with two nodes, as in 0->13");
    if (*node < nodes_.value) return *node;
    return lines_.Error(
        absl::StrCat("there is no node ", *node, "; the file has Nodes ", nodes_.value));
  }

  absl::Status ReadConnection() {
    if (nodes_.line == 0 || connections_.line == 0) return RefuseHeader();
    if (file_.flows.size() == connections_.value) {
      return lines_.Error(absl::StrCat("there are more connections than the ", connections_.value,
                                       " of the header"));
    }
    if (file_.flows.empty()) file_.flows.reserve(connections_.value);
    const std::vector<std::string_view>& words = lines_.words();
    const size_t arrow = words[0].find("->");
    ImportedFlow flow{.line = static_cast<uint32_t>(lines_.line())};
    FAUXNIC_ASSIGN_OR_RETURN(flow.from, ReadNode(words[0].substr(0, arrow)));
    FAUXNIC_ASSIGN_OR_RETURN(flow.to, ReadNode(words[0].substr(arrow + 2)));
    prios_.push_back(kDefaultPrio);
    const auto mentions = [&](std::string_view word) { return std::ranges::count(words, word); };
    for (size_t i = 1; i < words.size(); ++i) {
      // htsim accepts this flag, and does nothing with it.
      if (words[i] == "addon") continue;
      FAUXNIC_RETURN_IF_ERROR(ReadAttribute(i, flow));
      if (mentions(words[i]) > 1) return lines_.Error(std::string(words[i]) + " is given twice");
      ++i;
    }
    if (mentions("size") == 0) return lines_.Error("size is missing");
    if (mentions("start") + mentions("trigger") != 1) {
      return lines_.Error("a connection needs either a start or a trigger, and not both");
    }
    if (flow.bytes == 0) flow.bytes.reset();
    if (flow.waits_for) ++uses_[*flow.waits_for].waiters;
    for (const std::optional<TriggerId>& done : {flow.on_sent, flow.on_received}) {
      if (done && flow.bytes) ++uses_[*done].activators;
    }
    file_.flows.push_back(flow);
    return absl::OkStatus();
  }

  // Reads the word at `index`, and its value.
  absl::Status ReadAttribute(size_t index, ImportedFlow& flow) {
    constexpr auto kLatest = static_cast<double>(kLongestScenario.count());
    const std::string_view word = lines_.words()[index++];
    if (word == "id") return lines_.Count(index, "id", UINT32_MAX).status();
    if (word == "size") {
      FAUXNIC_ASSIGN_OR_RETURN(flow.bytes, lines_.Count(index, "size", kLargestTransfer));
    } else if (word == "start") {
      FAUXNIC_ASSIGN_OR_RETURN(const double start, lines_.Number(index, "start", kLatest));
      if (start != std::floor(start)) {
        return lines_.Error(
            "start is in whole picoseconds; older files have microseconds, which must be "
            "multiplied by 1000000");
      }
      flow.start = Time(static_cast<int64_t>(start));
    } else if (word == "prio") {
      FAUXNIC_ASSIGN_OR_RETURN(prios_.back(), lines_.Count(index, "prio", INT32_MAX));
    } else if (word == "trigger") {
      FAUXNIC_ASSIGN_OR_RETURN(flow.waits_for, ReadTriggerId(index));
    } else if (word == "send_done_trigger") {
      FAUXNIC_ASSIGN_OR_RETURN(flow.on_sent, ReadTriggerId(index));
    } else if (word == "recv_done_trigger") {
      FAUXNIC_ASSIGN_OR_RETURN(flow.on_received, ReadTriggerId(index));
    } else {
      return RefuseWord(word,
                        "id, start, size, prio, trigger, send_done_trigger, recv_done_trigger");
    }
    return absl::OkStatus();
  }

  // A trigger may be used before it is defined, so it gets its place when it is first mentioned.
  absl::StatusOr<TriggerId> ReadTriggerId(size_t index) {
    FAUXNIC_ASSIGN_OR_RETURN(const uint64_t id, lines_.Count(index, "a trigger's id", UINT32_MAX));
    if (id == 0) return lines_.Error("a trigger's id can't be 0");
    const auto [place, fresh] = places_.try_emplace(id, uses_.size());
    if (fresh) {
      if (uses_.size() == kMaxTriggers) {
        return lines_.Error(
            absl::StrCat("there are more triggers than the limit of ", kMaxTriggers));
      }
      uses_.push_back({.id = id, .line = lines_.line()});
      file_.triggers.emplace_back();
    }
    return place->second;
  }

  absl::Status ReadTrigger() {
    const std::vector<std::string_view>& words = lines_.words();
    constexpr TriggerId kNone = UINT32_MAX;
    TriggerId place = kNone;
    std::optional<uint32_t> count;
    std::string_view type;
    for (size_t i = 1; i < words.size(); ++i) {
      if (words[i] == "id" && place == kNone) {
        FAUXNIC_ASSIGN_OR_RETURN(place, ReadTriggerId(++i));
      } else if (words[i] == "count" && !count) {
        FAUXNIC_ASSIGN_OR_RETURN(count, lines_.Count(++i, "count", UINT32_MAX));
      } else if (type.empty()) {
        type = words[i];
      } else {
        place = kNone;
        break;
      }
    }
    const bool is_valid =
        type == "barrier" ? count > 0U : (type == "oneshot" || type == "multishot") && !count;
    if (place == kNone || !is_valid) {
      return lines_.Error(
          "a trigger is \"trigger id N\" and then oneshot, multishot or \"barrier count C\", with "
          "C from 1");
    }
    TriggerUse& use = uses_[place];
    if (use.defined) {
      return lines_.Error(
          absl::StrCat("trigger ", use.id, " is already defined, at line ", use.line));
    }
    use.defined = true;
    use.line = lines_.line();
    file_.triggers[place] = {
        .kind = type == "multishot" ? Trigger::Kind::kMultishot : Trigger::Kind::kBarrier,
        .count = count.value_or(1)};
    return absl::OkStatus();
  }

  absl::Status CheckTotal(const Total& total, size_t found, const std::string& what) const {
    if (found == total.value) return absl::OkStatus();
    return absl::InvalidArgumentError(
        At(std::max<size_t>(total.line, 1),
           absl::StrCat("the header counts ", total.value, " ", what, ", but there are ", found)));
  }

  absl::Status CheckTriggers() {
    for (size_t i = 0; i < uses_.size(); ++i) {
      const TriggerUse& use = uses_[i];
      if (!use.defined) {
        return absl::InvalidArgumentError(
            At(use.line, absl::StrCat("trigger ", use.id, " is never defined")));
      }
      const Trigger& trigger = file_.triggers[i];
      const uint32_t needed = trigger.kind == Trigger::Kind::kBarrier ? trigger.count : use.waiters;
      // htsim runs such a file, and so do we. One warning is enough to explain the stuck flows.
      if (use.waiters > 0 && use.activators < needed && file_.warnings.empty()) {
        file_.warnings.push_back(
            At(use.line,
               absl::StrCat("some flows will never start: trigger ", use.id, " can get only ",
                            use.activators, " of the ", needed, " activations that it needs")));
      }
    }
    return absl::OkStatus();
  }

  // In htsim any number will do, and the lowest goes first. Only their order carries over.
  void MapPriorities() {
    std::vector<uint32_t> levels = prios_;
    std::ranges::sort(levels, std::greater());
    levels.erase(std::ranges::unique(levels).begin(), levels.end());
    for (size_t i = 0; i < prios_.size(); ++i) {
      const size_t rank =
          std::ranges::lower_bound(levels, prios_[i], std::greater()) - levels.begin();
      file_.flows[i].priority = rank * kPriorities / std::max(levels.size(), kPriorities);
    }
    if (levels.size() > kPriorities) {
      file_.warnings.push_back(absl::StrCat(name_, ": its ", levels.size(),
                                            " values of prio share ", kPriorities, " priorities"));
    }
  }

  LineReader lines_;
  std::string name_;
  ImportedFlows file_;
  Total nodes_;
  Total connections_;
  Total triggers_;
  std::vector<uint32_t> prios_;   // One for each flow.
  std::vector<TriggerUse> uses_;  // One for each trigger.
  std::unordered_map<uint64_t, TriggerId> places_;
};

}  // namespace

absl::StatusOr<ImportedFlows> ParseHtsimMatrix(std::string_view text, const std::string& name) {
  return MatrixReader(text, name).Read();
}

}  // namespace fauxnic
