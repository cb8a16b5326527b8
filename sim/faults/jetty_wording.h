#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <absl/strings/str_format.h>

#include "core/work_status.h"
#include "nic_model/profile.h"

// An explanation about a jetty uses the names that its program knows.
namespace fauxnic {

inline std::string NameOfQueue(Interface interface, uint32_t number) {
  return interface == Interface::kUrma ? absl::StrFormat("jetty %d", number)
                                       : absl::StrFormat("QP %#x", number);
}

constexpr std::string_view NameOf(Interface interface, WorkStatus status) {
  using enum WorkStatus;
  if (interface == Interface::kEfa && status == kRetriesExceeded) return NameOf(kResponseTimeout);
  if (interface != Interface::kUrma) return NameOf(status);
  switch (status) {
    case kLocalOperation: return "LOC_OPERATION_ERR";
    case kLocalProtection: return "LOC_ACCESS_ERR";
    case kBadResponse: return "REM_RESP_LEN_ERR";
    case kRemoteInvalidRequest: return "REM_UNSUPPORTED_REQ_ERR";
    case kRemoteAccess: return "REM_ACCESS_ABORT_ERR";
    case kRemoteOperation: return "REM_OPERATION_ERR";
    case kRetriesExceeded: return "ACK_TIMEOUT_ERR";
    case kRnrRetriesExceeded: return "RNR_RETRY_CNT_EXC_ERR";
    default: return NameOf(status);
  }
}

}  // namespace fauxnic
