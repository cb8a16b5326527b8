#pragma once

#include <utility>

// Abseil has no public equivalents of these two.

#define FAUXNIC_RETURN_IF_ERROR(expression)                         \
  do {                                                              \
    if (auto status_ = (expression); !status_.ok()) return status_; \
  } while (false)

// Declares or assigns `target` from an absl::StatusOr, or returns its error.
#define FAUXNIC_ASSIGN_OR_RETURN(target, expression) \
  FAUXNIC_ASSIGN_OR_RETURN_VIA(FAUXNIC_JOIN(result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define FAUXNIC_ASSIGN_OR_RETURN_VIA(result, target, expression) \
  auto result = (expression);                                    \
  if (!result.ok()) return result.status();                      \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define FAUXNIC_JOIN(left, right) FAUXNIC_JOIN_EXPANDED(left, right)
#define FAUXNIC_JOIN_EXPANDED(left, right) left##right
