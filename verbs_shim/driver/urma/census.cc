// What the dialect can tell of its objects, for reports.

#include <array>

#include <absl/strings/str_format.h>

#include "nic_model/jetty/account.h"
#include "verbs_shim/driver/urma/urma_dialect.h"

namespace fauxnic::driver::urma {
namespace {

const char* NameOfState(JettyState state) {
  constexpr std::array kNames = {"RESET", "READY", "SUSPENDED", "ERROR"};
  return kNames[static_cast<size_t>(state)];
}

std::string DescribeJfc(channel::Handle handle, const OwnedJfc& jfc) {
  return absl::StrFormat("JFC %u (%s; records not yet polled: %u)", handle,
                         jfc.model.overrun() ? "overrun"
                         : jfc.ring.armed()  ? "armed"
                                             : "not armed",
                         jfc.ring.unpolled());
}

}  // namespace

std::vector<Dialect::Count> UrmaDialect::CountObjects() const {
  return {{senders_.size(), "JFS or jetty queue"}, {jfrs_.size(), "JFR"}, {jfcs_.size(), "JFC"}};
}

std::vector<std::string> UrmaDialect::SourcesOf(uint64_t inode) const {
  std::vector<std::string> sources;
  jfcs_.ForEach([&](channel::Handle handle, const OwnedJfc& jfc) {
    const EventSocket* const jfce = jfc.completion_events.socket();
    if (jfce != nullptr && jfce->program_inode() == inode)
      sources.push_back("an event of " + DescribeJfc(handle, jfc));
  });
  return sources;
}

std::vector<std::string> UrmaDialect::DescribeQueues() const {
  std::vector<std::string> lines;
  jfcs_.ForEach([&](channel::Handle handle, const OwnedJfc& jfc) {
    if (jfc.ring.unpolled() > 0) lines.push_back(DescribeJfc(handle, jfc));
  });
  senders_.ForEach([&](channel::Handle /*handle*/, const OwnedJfs& jfs) {
    lines.push_back(absl::StrFormat("%s %u is in %s; requests outstanding: %u",
                                    jfs.jfr ? "jetty" : "JFS", jfs.model->number(),
                                    NameOfState(jfs.model->state()), jfs.model->outstanding()));
  });
  jfrs_.ForEach([&](channel::Handle /*handle*/, const OwnedJfr& jfr) {
    lines.push_back(absl::StrFormat("JFR %u is in %s; receives posted: %u",
                                    jfr.model->account()->id().number,
                                    NameOfState(jfr.model->state()), jfr.queue.model.Available()));
  });
  return lines;
}

}  // namespace fauxnic::driver::urma
