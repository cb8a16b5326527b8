#include "sim/fabric/fault_config.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "core/quantity.h"
#include "core/schema.h"
#include "core/status_macros.h"

namespace fauxnic {
namespace {

using Kind = Fault::Kind;

constexpr std::string_view kTable = "fault";
constexpr Time kLatest = std::chrono::days(30);
constexpr uint64_t kUsualFlaps = 10;
constexpr auto kTrafficNames = std::to_array<std::string_view>(
    {"any", "send", "write", "read", "atomic", "response", "ack", "cnp", "cm"});

// The keys whose values a Schema can't read.
struct Words {
  std::string host;
  std::string to;
  std::string status;
  std::string verb;
  std::string error;
};

Schema SchemaOf(Fault& fault, Words& words, const std::string& origin) {
  const Kind kind = fault.kind;
  Schema schema(std::string(kFaultNames[static_cast<size_t>(kind)]) + ":", origin);
  if (kind == Kind::kFailCall) schema.Text("verb", words.verb);
  if (kind == Kind::kFailCall || kind == Kind::kFailPoll) schema.Text("errno", words.error);
  if (kind == Kind::kFailSend || kind == Kind::kFailReceive) {
    schema.Text("status", words.status);
    schema.Count("vendor_err", fault.doom.vendor_error, 0, UINT32_MAX);
  }
  if (kind == Kind::kDelay || kind == Kind::kReorder) schema.Duration("by", fault.by, 1ns, 100s);
  if (kind == Kind::kSlowDma) {
    schema.Bandwidth("rate", fault.rate, Rate::BitsPerSecond(1'000'000), Rate::Gbps(10'000));
  }
  if (kind == Kind::kMemlock) schema.Size("limit", fault.limit, 0, uint64_t{1} << 60);
  if (fault.is_outage()) schema.Duration("every", fault.every, 1us, kLatest);
  if (fault.is_of_packets() || kind == Kind::kPartition) schema.Text("to", words.to);
  if (kind <= Kind::kFailSend) {
    const size_t of_requests = static_cast<size_t>(Fault::Traffic::kAtomic) + 1;
    schema.Choice("opcode", fault.opcode,
                  std::span(kTrafficNames)
                      .first(kind == Kind::kFailSend ? of_requests : kTrafficNames.size()));
  }
  if (kind != Kind::kMemlock) schema.Count("qp", fault.qp, 0, 0xffffff);
  schema.Text("host", words.host);
  schema.Duration("at", fault.at, 0s, kLatest);
  if (kind != Kind::kFatal && kind != Kind::kQpError) {
    schema.Duration("for", fault.duration, 1ns, kLatest);
  }
  schema.Count("nth", fault.nth, 1, INT64_MAX);
  schema.Count("count", fault.count, 1, INT64_MAX);
  schema.Number("probability", fault.probability, 0, 1);
  schema.Flag("optional", fault.optional);
  return schema;
}

absl::Status WithValidFaults(const absl::Status& refusal) {
  std::string text = absl::StrCat(refusal.message(),
                                  "\nA fault is KIND:KEY=VALUE,KEY=VALUE. Each kind takes host, "
                                  "at, nth, count, probability and optional, and:");
  const std::vector<std::string> common = {"host", "at", "nth", "count", "probability", "optional"};
  for (size_t kind = 0; kind < kFaultNames.size(); ++kind) {
    Fault fault;
    fault.kind = static_cast<Kind>(kind);
    Words words;
    std::vector<std::string> keys;
    for (const auto& [key, value] : SchemaOf(fault, words, "").values()) {
      if (std::ranges::count(common, key) == 0) keys.push_back(key);
    }
    absl::StrAppendFormat(&text, "\n  %-13s %s", std::string(kFaultNames[kind]),
                          absl::StrJoin(keys, ", "));
  }
  return absl::InvalidArgumentError(text);
}

absl::StatusOr<HostRange> ParseHosts(const std::string& text, uint32_t hosts) {
  const size_t dash = text.find('-');
  const uint64_t first = ParseCount(text.substr(0, dash)).value_or(UINT64_MAX);
  const uint64_t last =
      dash == std::string::npos ? first : ParseCount(text.substr(dash + 1)).value_or(UINT64_MAX);
  if (first <= last && last < hosts)
    return HostRange{static_cast<HostId>(first), static_cast<HostId>(last)};
  return absl::InvalidArgumentError(absl::StrCat(
      "\"", text, "\" is no host, nor a range such as 0-3; the last host is ", hosts - 1));
}

absl::StatusOr<WorkStatus> ParseStatus(const std::string& text) {
  const std::string wanted(absl::StripPrefix(absl::AsciiStrToUpper(text), "IBV_WC_"));
  std::vector<std::string> names;
  // Downwards, since a number that has no name gives that of the last.
  for (auto number = static_cast<int>(WorkStatus::kGeneral); number > 0; --number) {
    const auto status = static_cast<WorkStatus>(number);
    const std::string name(NameOf(status));
    if (std::ranges::count(names, name) > 0 || status == WorkStatus::kFlushed) continue;
    if (name == wanted) return status;
    names.push_back(name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("\"", text, "\" is not one of: ", absl::StrJoin(names, ", ")));
}

absl::StatusOr<abi::Verb> ParseVerb(const std::string& text) {
  std::vector<std::string> names;
  for (const std::string_view whole : abi::kVerbNames) {
    const std::string name(whole.substr(whole.starts_with("ibv_") ? 4 : 0));
    if (text == name || text == whole) return static_cast<abi::Verb>(names.size());
    names.push_back(name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("\"", text, "\" is not one of: ", absl::StrJoin(names, ", ")));
}

absl::StatusOr<int> ParseErrno(const std::string& text) {
  const std::string wanted = absl::AsciiStrToUpper(text);
  if (wanted == "ENOTSUP") return ENOTSUP;
  if (wanted == "EWOULDBLOCK") return EWOULDBLOCK;
  for (int error = 1; error <= EHWPOISON; ++error) {
    const char* const name = strerrorname_np(error);
    if (name != nullptr && (wanted == name || wanted == std::to_string(error))) return error;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("\"", text, "\" is no errno; write one as ENOMEM or 12"));
}

absl::Status ReadWords(const Schema& schema, const Words& words, uint32_t hosts, Fault& fault) {
  const auto read = [&]<typename Field>(const char* key, const std::string& word, auto parse,
                                        Field& field) {
    if (word.empty()) return absl::OkStatus();
    const auto value = parse(word);
    if (!value.ok()) return schema.Refuse(key, std::string(value.status().message()));
    field = *value;
    return absl::OkStatus();
  };
  const auto parse_hosts = [hosts](const std::string& text) { return ParseHosts(text, hosts); };
  fault.hosts.last = hosts - 1;
  fault.error = fault.kind == Kind::kFailPoll ? EIO : ENOMEM;
  FAUXNIC_RETURN_IF_ERROR(read("host", words.host, parse_hosts, fault.hosts));
  FAUXNIC_RETURN_IF_ERROR(read("to", words.to, parse_hosts, fault.to));
  FAUXNIC_RETURN_IF_ERROR(read("status", words.status, ParseStatus, fault.doom.status));
  FAUXNIC_RETURN_IF_ERROR(read("verb", words.verb, ParseVerb, fault.verb));
  return read("errno", words.error, ParseErrno, fault.error);
}

absl::Status CheckOutage(const Schema& schema, const NetworkConfig& network, const Fault& fault) {
  if (fault.kind == Kind::kPartition) {
    if (schema.OriginOf("host").empty())
      return schema.Refuse("host", "is needed, to say who is cut off");
    if (fault.to && fault.to->first <= fault.hosts.last && fault.hosts.first <= fault.to->last) {
      return schema.Refuse("to", "a host can't be on both sides");
    }
    if (fault.hosts.first == 0 && fault.hosts.last == network.hosts - 1) {
      return schema.Refuse("host", "leaves nobody on the other side");
    }
  }
  if (fault.kind == Kind::kQpError && fault.opcode == Fault::Traffic::kCm) {
    return schema.Refuse("opcode", "no program's QP sends those");
  }
  if (fault.kind == Kind::kPauseStorm && !network.pfc.enabled) {
    return schema.Refuse("host",
                         "nobody would heed its pauses, since network.pfc.enabled is false");
  }
  if (!fault.is_timed()) {
    if (fault.every) return schema.Refuse("every", "doesn't go with nth, probability or opcode");
    return absl::OkStatus();
  }
  if (fault.qp && fault.kind != Kind::kQpError) {
    return schema.Refuse(
        "qp", "chooses the packet that begins the fault, so it needs nth, probability or opcode");
  }
  if (fault.count && !fault.every) return schema.Refuse("count", "needs every, or nth");
  if (fault.every && fault.kind < Kind::kFatal && fault.duration.value_or(kNever) >= *fault.every) {
    return schema.Refuse("every", "needs a shorter `for`");
  }
  return absl::OkStatus();
}

absl::StatusOr<Fault> ReadMembers(const Assignment& table, Kind kind,
                                  const NetworkConfig& network) {
  Fault fault;
  fault.kind = kind;
  Words words;
  Schema schema = SchemaOf(fault, words, table.origin);
  std::vector<std::string> given;
  for (const Assignment& member : table.members) {
    if (member.key == "kind") continue;
    FAUXNIC_RETURN_IF_ERROR(schema.Apply(member));
    if (member.value.empty()) return schema.Refuse(member.key, "needs a value");
    std::erase_if(given,
                  [&](const std::string& pair) { return pair.starts_with(member.key + "="); });
    given.push_back(absl::StrCat(member.key, "=", member.value));
  }
  fault.text = absl::StrCat(std::string(kFaultNames[static_cast<size_t>(kind)]),
                            given.empty() ? "" : ":", absl::StrJoin(given, ","));
  FAUXNIC_RETURN_IF_ERROR(ReadWords(schema, words, network.hosts, fault));

  if (kind == Kind::kFailCall && words.verb.empty())
    return schema.Refuse("verb", "is needed, as in verb=reg_mr");
  if (kind == Kind::kMemlock && schema.OriginOf("limit").empty())
    return schema.Refuse("limit", "is needed, as in limit=64KiB");
  if (fault.is_outage()) FAUXNIC_RETURN_IF_ERROR(CheckOutage(schema, network, fault));
  if (!fault.count && fault.every) fault.count = kUsualFlaps;
  if (!fault.count && fault.probability == 1 && (fault.nth || fault.is_outage())) fault.count = 1;
  return fault;
}

}  // namespace

absl::StatusOr<Assignment> ParseFaultOption(const std::string& text, const std::string& origin) {
  Assignment table = {
      .key = std::string(kTable), .value = "", .origin = origin, .kind = Assignment::Kind::kEntry};
  const size_t colon = text.find(':');
  table.members.push_back({"kind", Trimmed(text.substr(0, colon)), origin});
  if (colon == std::string::npos) return table;
  const std::vector<std::string> pairs =
      absl::StrSplit(text.substr(colon + 1), ',', absl::SkipWhitespace());
  for (const std::string& pair : pairs) {
    const absl::StatusOr<Assignment> member = ParseAssignment(pair, origin);
    if (!member.ok()) return WithValidFaults(member.status());
    if (std::ranges::count(table.members, member->key, &Assignment::key) > 0) {
      return WithValidFaults(RefuseAt(
          origin, "\"" + member->key + "\" is given twice; for two values, give two faults"));
    }
    table.members.push_back(*member);
  }
  return table;
}

absl::StatusOr<Kind> ParseFaultKind(const std::string& name, const std::string& origin) {
  const auto* const found = std::ranges::find(kFaultNames, name);
  if (found != kFaultNames.end()) return static_cast<Kind>(found - kFaultNames.begin());
  if (name.empty()) return WithValidFaults(RefuseAt(origin, "a fault needs a kind"));
  return WithValidFaults(RefuseAt(
      origin,
      absl::StrCat("unknown fault \"", name, "\"; did you mean \"",
                   NearestSpelling(name, {kFaultNames.begin(), kFaultNames.end()}), "\"?")));
}

absl::StatusOr<std::vector<Assignment>> TakeFaultTables(std::vector<Assignment>& assignments) {
  std::vector<Assignment> tables;
  std::vector<Assignment> keys;
  for (Assignment& given : std::exchange(assignments, {})) {
    const std::string first = given.key.substr(0, given.key.find('.'));
    if (first != kTable && Resembles(first, kTable)) {
      return RefuseAt(given.origin,
                      absl::StrCat("unknown table \"", first, "\"; did you mean \"fault\"?"));
    }
    const bool is_table = given.key == kTable && given.kind == Assignment::Kind::kEntry;
    (first != kTable ? assignments : is_table ? tables : keys).push_back(std::move(given));
  }
  if (tables.size() > kMaxFaults) {
    return RefuseAt(tables.back().origin, absl::StrCat("the limit is ", kMaxFaults, " faults"));
  }
  for (Assignment& given : keys) {
    const std::vector<std::string> parts = absl::StrSplit(given.key, '.');
    if (parts.size() != 3) {
      return RefuseAt(
          given.origin,
          given.file.empty()
              ? "write fault.NUMBER.KEY to change a fault, or --fault to add one"
              : "there can be many faults, so each begins with [[fault]], in double brackets");
    }
    const uint64_t index = ParseCount(parts[1]).value_or(UINT64_MAX);
    if (index >= tables.size()) {
      return RefuseAt(given.origin,
                      absl::StrCat("there is no fault \"", parts[1],
                                   "\"; they are numbered from 0, and there are ", tables.size()));
    }
    given.key = parts[2];
    tables[index].members.push_back(std::move(given));
  }
  return tables;
}

absl::StatusOr<Fault> ReadFault(const Assignment& table, const NetworkConfig& network,
                                bool has_programs) {
  std::string name;
  for (const Assignment& member : table.members) {
    if (member.key == "kind") name = member.value;
  }
  FAUXNIC_ASSIGN_OR_RETURN(const Kind kind, ParseFaultKind(name, table.origin));
  absl::StatusOr<Fault> fault = ReadMembers(table, kind, network);
  if (!fault.ok()) return WithValidFaults(fault.status());
  if (fault->is_of_calls() && !has_programs) {
    return RefuseAt(
        table.origin,
        name + " is only for live programs, since nothing here could handle a call's failure");
  }
  return fault;
}

}  // namespace fauxnic
