#include "sim/lab/html_report.h"

#include <absl/strings/str_replace.h>

#include "sim/lab/page_data.h"

namespace fauxnic {
namespace {

// The files of page/ and Chart.js, as kPage, kStyle and so on.
#include "page_files.inc"

}  // namespace

std::string HtmlReport(const Study& study) {
  // Only "<" can end a script element or begin a comment in it, and JSON has one only in a string.
  const std::string data = absl::StrReplaceAll(PageData(study), {{"<", "\\u003c"}});
  const std::string notice = absl::StrReplaceAll(kChartNotice, {{"&", "&amp;"}, {"<", "&lt;"}});
  // This is one pass, so a placeholder in users' text stays as it is.
  return absl::StrReplaceAll(kPage, {{"{{style}}", kStyle},
                                     {"{{notice}}", notice},
                                     {"{{data}}", data},
                                     {"{{library}}", kChartLibrary},
                                     {"{{script}}", kScript}});
}

}  // namespace fauxnic
