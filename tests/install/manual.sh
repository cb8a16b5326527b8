# shellcheck shell=bash
# The commands that the README and the guides show. A block that is fenced as `sh` is run here, and
# one fenced as `sh slow` in the slow tier. Those fenced as `sh setup` build or install fauxnic.

manual=$(installed share/doc/fauxnic)

# The blocks of a page run in order in one folder, which looks like a checkout that has been built.
# usage: run_blocks PAGE FENCE_PATTERN
run_blocks() {
  awk -v fence="^\`\`\`($2)\$" '/^```/ { on = $0 ~ fence; next } on' "$manual/$1" >commands
  expect_text commands fauxnic
  local folder
  folder=$(mktemp -d)
  ln -s "$manual/examples" "$folder/examples"
  ln -s "$(installed .)" "$folder/build"
  expect_status 0 env -C "$folder" bash -euxo pipefail "$PWD/commands" </dev/null
}

test_the_readme() { run_blocks README.md sh; }
test_the_guide_to_ci() { run_blocks docs/guide_ci.md sh; }
test_the_guide_to_debugging() { run_blocks docs/guide_debugging.md sh; }
test_the_guide_to_studies() { run_blocks docs/guide_studies.md sh; }

slow_commands_work() {
  grep -rlx '```sh slow' "$manual" >pages
  while read -r page; do run_blocks "${page#"$manual"/}" 'sh|sh slow'; done <pages
}

test_every_link_leads_somewhere() {
  python3 - "$manual" <<'END'
import pathlib, re, sys

def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())

def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

root = pathlib.Path(sys.argv[1])
pages = [root / "README.md", *root.glob("docs/*.md")]
reached, broken = {pages[0]}, []
for page in pages:
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        target = (page.parent / path).resolve() if path else page
        if target != page:
            reached.add(target)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name} has a broken link to {path}#{anchor}")
broken += [f"nothing links to {page.name}" for page in pages if page not in reached]
sys.exit("\n".join(broken) or None)
END
}
