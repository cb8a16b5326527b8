#include "sim/faults/explainer.h"

#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "nic_model/abi/rationing.h"
#include "nic_model/jetty/jfs.h"
#include "nic_model/jetty/switchboard.h"
#include "sim/faults/jetty_wording.h"

namespace fauxnic {
namespace {

// How it begins, without the keys, lengths and addresses that would make each one unlike the last.
std::string LikenessOf(const std::string& trouble) {
  std::string likeness;
  for (const absl::string_view word : absl::StrSplit(trouble, ' ')) {
    if (std::ranges::none_of(word, absl::ascii_isdigit)) absl::StrAppend(&likeness, word, " ");
  }
  return likeness.substr(0, 16);
}

}  // namespace

Explainer::Explainer(Fabric& fabric, Voice say)
    : fabric_(fabric), say_(std::move(say)), diagnosis_(fabric) {
  fabric.simulation().observers.push_back(this);
}

Explainer::~Explainer() {
  std::erase(fabric_.simulation().observers, static_cast<Observer*>(this));
}

void Explainer::Explain(const std::string& likeness, const std::function<std::string()>& text) {
  const uint64_t ordinal = ++counts_[likeness];
  if (!say_ || !abi::IsExplained(ordinal)) return;
  say_(text() +
       (ordinal > abi::kAlwaysExplained ? absl::StrCat(" (the ", ordinal, "th like this)") : ""));
}

void Explainer::On(Time /*now*/, const event::SendCompleted& event) {
  if (event.status != WorkStatus::kSuccess)
    ExplainFailure(event.qp, "work request", event.id, event.status);
}

void Explainer::On(Time /*now*/, const event::ReceiveCompleted& event) {
  if (event.status == WorkStatus::kSuccess) return;
  if (diagnosis_.Find(event.qp) != nullptr) {
    ExplainFailure(event.qp, "receive", event.id, event.status);
  } else if (event.status != WorkStatus::kFlushed) {
    ExplainJettyFailure(event.qp, "receive", event.id, event.status,
                        [&] { return diagnosis_.TroubleOf(event.qp); });
  }
}

void Explainer::On(Time now, const event::RequestFailing& event) {
  if (fabric_.nic(event.qp.host).switchboard().Find(event.qp.number)->jfs->memory().gone()) return;
  ExplainJettyFailure(event.qp, "work request", event.id, event.status,
                      [&] { return diagnosis_.CauseOf(now, event); });
}

void Explainer::ExplainJettyFailure(const QpId& id, const char* kind, uint64_t request,
                                    WorkStatus status, const std::function<std::string()>& cause) {
  const Interface interface = fabric_.nic(id.host).profile().identity.interface;
  const std::string name(NameOf(interface, status));
  Explain(name, [&] {
    const std::string because = cause();
    return absl::StrFormat("host %d, %s: %s %d failed with %s%s%s", id.host,
                           NameOfQueue(interface, id.number), kind, request, name,
                           because.empty() ? "" : "\n  ", because);
  });
}

void Explainer::ExplainFailure(const QpId& id, const char* kind, uint64_t request,
                               WorkStatus status) {
  const QueuePair* const qp = diagnosis_.Find(id);
  // No program sees what a reset completes, or what fails because the program has ended.
  if (qp == nullptr || qp->state() == QpState::kReset || qp->memory().gone()) return;
  const bool first = failed_.insert(id.serial).second;
  if (status == WorkStatus::kFlushed && !first) return;

  const std::string name(NameOf(status));
  // The usual flush of a disconnection mustn't use up the lines of an unusual one.
  const std::string likeness =
      status == WorkStatus::kFlushed ? LikenessOf(diagnosis_.TroubleOf(id)) : name;
  Explain(likeness, [&] {
    std::string text =
        absl::StrFormat("host %d, QP %#x: %s %d ", id.host, id.number, kind, request);
    if (status == WorkStatus::kFlushed) {
      const std::string trouble = diagnosis_.TroubleOf(id);
      return absl::StrCat(text, "and those behind it end with ", name,
                          trouble.empty() ? "" : "\n  ", trouble);
    }
    absl::StrAppend(&text, "failed with ", name);
    if (status == WorkStatus::kRetriesExceeded && diagnosis_.TroubleOf(id).empty()) {
      const int tries = qp->connection().retry_count + 1;
      absl::StrAppend(&text, " after ", tries, tries == 1 ? " try" : " tries");
    }
    const std::string cause = diagnosis_.CauseOf(fabric_.simulation().now(), *qp, status);
    return absl::StrCat(text, cause.empty() ? "" : "\n  ", cause);
  });
  // An unreliable queue pair can go on after a send has failed.
  if (!IsReliable(qp->connection().service) && status != WorkStatus::kFlushed)
    diagnosis_.Forget(id);
}

void Explainer::On(Time now, const event::PacketDropped& event) { diagnosis_.Note(now, event); }

void Explainer::On(Time /*now*/, const event::Trouble& event) { diagnosis_.Note(event); }

void Explainer::On(Time /*now*/, const event::QpCreated& event) { diagnosis_.Note(event); }

void Explainer::On(Time /*now*/, const event::QpReset& event) {
  diagnosis_.Forget(event.qp);
  failed_.erase(event.qp.serial);
}

void Explainer::On(Time now, const event::QpDestroyed& event) {
  diagnosis_.Note(now, event);
  failed_.erase(event.qp.serial);
}

void Explainer::On(Time /*now*/, const event::CqOverrun& event) {
  Explain("overrun", [&] {
    const Interface interface = fabric_.nic(event.host).profile().identity.interface;
    const bool urma = interface == Interface::kUrma;
    return absl::StrFormat(
        "host %d, %s: the completion of %s %d found its %s full\n  the %s gets %s and takes "
        "nothing more; poll it sooner, or make it larger",
        event.host, NameOfQueue(interface, event.qp), event.receive ? "receive" : "work request",
        event.id, urma ? "JFC" : "CQ", urma ? "JFC" : "CQ",
        urma ? "URMA_EVENT_JFC_ERR" : "IBV_EVENT_CQ_ERR");
  });
}

}  // namespace fauxnic
