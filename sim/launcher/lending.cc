#include "sim/launcher/lending.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "sim/launcher/launcher.h"
#include "sim/launcher/say.h"
#include "verbs_shim/channel/loan.h"

namespace fauxnic {

void Lend(const Connections& connections, const std::string& trace_path) {
  // As an exec would, so that the others notice each other's ends.
  closefrom(STDERR_FILENO + 1);
  channel::Loan loan{};
  connections.fabric.copy(loan.fabric.data(), loan.fabric.size() - 1);
  connections.clock.copy(loan.clock.data(), loan.clock.size() - 1);
  connections.collector.copy(loan.collector.data(), loan.collector.size() - 1);
  if (send(STDIN_FILENO, &loan, sizeof(loan), MSG_NOSIGNAL) < 0) {
    Say(std::string(channel::kLendFlag) + " is for the test harness");
    _exit(exit_status::kFailed);
  }
  char goodbye = 0;
  if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &goodbye, 1)) <= 0 && !trace_path.empty()) {
    Say("the process ended in the middle of a test, whose trace is " + trace_path);
  }
  _exit(0);
}

}  // namespace fauxnic
