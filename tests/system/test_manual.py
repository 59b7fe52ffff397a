"""The manual, the man pages and the shell completions keep in step with the programs and the tree."""
import re
import subprocess
from pathlib import Path

import pytest
from support.local import BUILD
from support.weir import WEIR

ROOT = Path(__file__).parents[2]
MANUAL = ROOT / "manual"
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_generated_files_are_those_of_this_build(tmp_path):
    subprocess.run([ROOT / "scripts/document-commands", tmp_path], check=True, env={"WEIR_BUILD": BUILD})
    for name in "weir.1", "weir.bash", "weir.zsh":
        assert (tmp_path / name).read_text() == (MANUAL / name).read_text(), "run scripts/document-commands"


def test_the_pages_name_every_command_type_and_option():
    page = (ROOT / "docs/cli.md").read_text()
    commands = re.findall(r"^  ([a-z]+) ", output(WEIR, "--help"), re.M)
    types = output(WEIR, "show", "--help").partition("one of:")[2].split()
    assert "doctor" in commands and not [name for name in commands if f"`weir {name}" not in page]
    assert "rule" in types and not [name for name in types if f"`{name}`" not in page]
    daemons = (MANUAL / "weir-daemons.1").read_text().replace("\\-", "-")
    options = re.findall(r"--[a-z-]+", output(BUILD / "sinkd/sinkd", "--help"))
    assert set(options) == set(re.findall(r"--[a-z-]+", daemons))


@pytest.mark.parametrize("line, wanted", [("doc", "doctor"), ("edit web", "webhook-endpoint"),
                                          ("apply file --pr", "--prune")])
def test_both_shells_complete_commands_types_and_options(line, wanted):
    count, last = len(line.split()), line.split()[-1]
    bash = f'. "$0"; COMP_WORDS=(weir {line}) COMP_CWORD={count}; _weir; echo "${{COMPREPLY[@]}}"'
    assert output("bash", "-c", bash, MANUAL / "weir.bash").split() == [wanted]
    zsh = f'compadd() {{ print -r -- $@ }}; words=(weir {line}) CURRENT={count + 1} PREFIX={last}; . "$0"'
    assert wanted in output("zsh", "-fc", zsh, MANUAL / "weir.zsh").split()


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page():
    broken, in_readme = [], {ROOT / "README.md", ROOT / "CHANGELOG.md"}
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
            if page.name == "README.md":
                in_readme.add(target)
    assert broken == []
    assert set(PAGES) - in_readme == set()


def test_every_file_of_the_tree_that_the_manual_names_is_there():
    folders = "apid|common|ctl|debian|docs|mqttd|proto|ruled|scripts|sinkd|tests"
    named = set(re.findall(rf"`((?:{folders})/[a-z0-9_./-]*)[` ]", "".join(map(prose, PAGES))))
    assert named and [path for path in named if not (ROOT / path).exists()] == []
