#include "sim/lab/text_table.h"

#include <algorithm>
#include <span>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "sim/lab/comparison.h"
#include "sim/report/plain_text.h"

namespace fauxnic {
namespace {

constexpr size_t kWidth = 120;
constexpr size_t kWidestLabels = kWidth / 2;
constexpr size_t kGap = 2;

// Two lines of heading, and then one for each group.
using Lines = std::vector<std::string>;

// UTF-8's continuation bytes take no room.
size_t WidthOf(const std::string& text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

size_t WidthOf(std::span<const std::string> lines) {
  size_t width = 0;
  for (const std::string& line : lines) width = std::max(width, WidthOf(line));
  return width;
}

Lines FlushLeft(Lines lines) {
  const size_t width = WidthOf(lines);
  for (std::string& line : lines) line.append(width - WidthOf(line), ' ');
  return lines;
}

Lines FlushRight(Lines lines) {
  const size_t width = WidthOf(lines);
  for (std::string& line : lines) line.insert(0, width - WidthOf(line), ' ');
  return lines;
}

void AddColumn(Lines& block, const Lines& column) {
  const std::string gap(WidthOf(block) > 0 ? kGap : 0, ' ');
  block.resize(column.size());
  for (size_t i = 0; i < column.size(); ++i) absl::StrAppend(&block[i], gap, column[i]);
}

std::string Paragraph(const Lines& block) {
  std::string text;
  for (const std::string& line : block) {
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

template <typename Cell>
Lines ColumnOf(Lines heading, std::span<const RunGroup> groups, Cell cell) {
  for (const RunGroup& group : groups) heading.push_back(cell(group));
  std::ranges::transform(heading, heading.begin(), PlainText);
  return FlushLeft(std::move(heading));
}

Lines LabelsOf(const Study& study, std::span<const RunGroup> groups) {
  Lines labels;
  for (size_t i = 0; i < study.keys.size(); ++i) {
    const std::string& key = study.keys[i];
    const size_t last_part = key.rfind('.') + 1;
    AddColumn(labels, ColumnOf({key.substr(0, last_part), key.substr(last_part)}, groups,
                               [i](const RunGroup& group) { return group.values[i]; }));
  }
  return labels;
}

Lines ColumnOf(const ComparisonColumn& column) {
  const std::string detail = column.metric->detail;
  Lines means;
  Lines margins;
  for (const ComparisonColumn::Cell& cell : column.cells) {
    means.push_back(cell.mean);
    margins.push_back(absl::StrCat(cell.partial ? "*" : "", cell.margin.empty() ? "" : " ±",  //
                                   cell.margin));
  }
  margins = FlushLeft(std::move(margins));
  Lines lines = {
      column.metric->name,
      absl::StrCat(detail, detail.empty() || column.unit.empty() ? "" : " ", column.unit)};
  for (size_t i = 0; i < means.size(); ++i) lines.push_back(means[i] + margins[i]);
  return FlushRight(std::move(lines));
}

std::string Notes(const Study& study, std::span<const ComparisonColumn> columns) {
  bool margins = false;
  bool partial = false;
  for (const ComparisonColumn& column : columns) {
    for (const ComparisonColumn::Cell& cell : column.cells) {
      margins |= !cell.margin.empty();
      partial |= cell.partial;
    }
  }
  std::string notes;
  if (margins) notes += "± gives the 95% confidence interval of the mean over seeds\n";
  if (partial) notes += "* leaves out runs that lack the figure\n";
  for (const Study::Run& run : study.runs) {
    if (run.figures.ok()) continue;
    std::string line = "failed:";
    for (size_t i = 0; i < study.keys.size(); ++i) {
      absl::StrAppend(&line, " ", study.keys[i], "=", run.values[i]);
    }
    absl::StrAppend(&line, " seed=", run.seed, ": ", run.figures.status().message());
    absl::StrAppend(&notes, PlainText(line), "\n");
  }
  return notes;
}

}  // namespace

std::string TextTable(const Study& study) {
  const std::vector<RunGroup> groups = GroupsOf(study);
  const std::vector<ComparisonColumn> columns = Compare(groups);
  std::vector<std::string> paragraphs;

  Lines labels = LabelsOf(study, groups);
  if (WidthOf(labels) > kWidestLabels) {
    // They are given once, and the blocks refer to them by number.
    const Lines numbers = ColumnOf({"", "#"}, groups, [&](const RunGroup& group) {
      return absl::StrCat(&group - groups.data() + 1);
    });
    Lines legend = numbers;
    AddColumn(legend, labels);
    paragraphs.push_back(Paragraph(legend));
    labels = numbers;
  }

  Lines block = labels;
  AddColumn(block, ColumnOf({"", "runs"}, groups,
                            [](const RunGroup& group) { return absl::StrCat(group.runs.size()); }));
  AddColumn(block, ColumnOf({"", "outcome"}, groups,
                            [](const RunGroup& group) { return group.Outcomes(); }));
  for (const ComparisonColumn& column : columns) {
    if (column.AllZero() && column.metric->figure != &Headline::flows_finished) continue;
    const Lines lines = ColumnOf(column);
    if (WidthOf(block) + kGap + WidthOf(lines) > kWidth) {
      paragraphs.push_back(Paragraph(block));
      block = labels;
    }
    AddColumn(block, lines);
  }
  paragraphs.push_back(Paragraph(block));
  if (const std::string notes = Notes(study, columns); !notes.empty()) paragraphs.push_back(notes);
  return absl::StrJoin(paragraphs, "\n");
}

}  // namespace fauxnic
