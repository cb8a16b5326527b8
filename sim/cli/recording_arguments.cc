#include "sim/cli/recording_arguments.h"

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "sim/cli/typed_options.h"

namespace fauxnic {

absl::StatusOr<RecordingOptions> RecordingArguments::Check() const {
  if (!file && given()) {
    const char* const flag = model_events ? "--model-events" : "--payloads";
    const char* const option = keep ? "--keep" : (stop_on ? "--stop-on" : flag);
    return absl::InvalidArgumentError(absl::StrCat(option, " needs --record TRACE"));
  }
  if (stop_on.value_or("error") != "error") {
    return absl::InvalidArgumentError("--stop-on: the only choice is \"error\"");
  }
  RecordingOptions options = {.path = file.value_or(""),
                              .stops_on_error = stop_on.has_value(),
                              .model_events = model_events,
                              .payloads = payloads};
  if (keep) {
    FAUXNIC_ASSIGN_OR_RETURN(options.keep, OfOption("--keep", ParseSize(*keep)));
  }
  return options;
}

}  // namespace fauxnic
