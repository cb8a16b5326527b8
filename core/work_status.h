#pragma once

#include <cstdint>
#include <string_view>

namespace fauxnic {

// How a work request ended. The numbers are those of `ibv_wc_status`.
enum class WorkStatus : uint8_t {
  kSuccess = 0,
  kLocalLength = 1,
  kLocalOperation = 2,
  kLocalProtection = 4,
  kFlushed = 5,
  kWindowBind = 6,
  kBadResponse = 7,
  kLocalAccess = 8,
  kRemoteInvalidRequest = 9,
  kRemoteAccess = 10,
  kRemoteOperation = 11,
  kRetriesExceeded = 12,
  kRnrRetriesExceeded = 13,
  // Only a fault gives the rest.
  kRemoteAborted = 16,
  kFatal = 19,
  kResponseTimeout = 20,
  kGeneral = 21,
};

// The name that verbs programmers know it by.
constexpr std::string_view NameOf(WorkStatus status) {
  switch (status) {
    case WorkStatus::kSuccess: return "SUCCESS";
    case WorkStatus::kLocalLength: return "LOC_LEN_ERR";
    case WorkStatus::kLocalOperation: return "LOC_QP_OP_ERR";
    case WorkStatus::kLocalProtection: return "LOC_PROT_ERR";
    case WorkStatus::kFlushed: return "WR_FLUSH_ERR";
    case WorkStatus::kWindowBind: return "MW_BIND_ERR";
    case WorkStatus::kBadResponse: return "BAD_RESP_ERR";
    case WorkStatus::kLocalAccess: return "LOC_ACCESS_ERR";
    case WorkStatus::kRemoteInvalidRequest: return "REM_INV_REQ_ERR";
    case WorkStatus::kRemoteAccess: return "REM_ACCESS_ERR";
    case WorkStatus::kRemoteOperation: return "REM_OP_ERR";
    case WorkStatus::kRetriesExceeded: return "RETRY_EXC_ERR";
    case WorkStatus::kRnrRetriesExceeded: return "RNR_RETRY_EXC_ERR";
    case WorkStatus::kRemoteAborted: return "REM_ABORT_ERR";
    case WorkStatus::kFatal: return "FATAL_ERR";
    case WorkStatus::kResponseTimeout: return "RESP_TIMEOUT_ERR";
    case WorkStatus::kGeneral: break;
  }
  return "GENERAL_ERR";
}

}  // namespace fauxnic
