"""The README and the manual: their snippets run, and their links and names exist.

A page's blocks run in order. `python` blocks share one module, unless one starts with the name of
a file to write. A `py` block is what the block before it prints. `sh` lines that call s2sad run.
"""

import contextlib
import inspect
import operator
import re
import shlex
from pathlib import Path

import pytest

import s2sad

ROOT = Path(__file__).resolve().parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


def read(name):
    return PAGES[name].read_text(encoding="utf-8")


@pytest.mark.parametrize("name", [name for name in PAGES if "```python" in read(name)])
def test_the_snippets_run(name, project, capfd):
    code = "\n".join(text for language, text in BLOCK.findall(read(name)) if language == "python")
    if re.search(r"^@", code, re.M):  # it may declare a rule, which cannot be taken back
        project.python(project.write("page.py", code))
        return
    names = {"__name__": "page"}
    with s2sad.testing.fake_device() if "import cupy" in read(name) else contextlib.nullcontext():
        for number, (language, text) in enumerate(BLOCK.findall(read(name))):
            if language == "python" and (file := re.match(r"# (\w+\.py)\n", text)):
                project.write(file[1], text)
            elif language == "python":
                exec(compile(text, project.write(f"block_{number}.py", text), "exec"), names)
            elif language == "py":
                assert capfd.readouterr().out.strip() == text.strip()
            elif language == "sh":
                for command in re.findall(r"^s2sad (.*)", text, re.M):
                    project.s2sad(*shlex.split(command, comments=True))


@pytest.mark.parametrize("name", PAGES)
def test_the_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", read(name))):
        path = PAGES[name].parent / (target or name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(path.name), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page_and_example():
    examples = [f"examples/{path.name}" for path in ROOT.glob("examples/*.py")]
    expected = {*examples, *(f"docs/{name}" for name in PAGES)}
    listed = set(re.findall(r"\]\(([^)#]*)", read("README.md")))
    assert expected - listed == {"examples/plumbing.py", "docs/README.md"}


def test_the_reference_has_every_name_with_its_signature():
    rows = dict(re.findall(r"^\| `([\w.]+)(\(.*?\))?` \|", read("reference.md"), re.M))
    assert set(s2sad.__all__) <= rows.keys()
    for name in (name for name in rows if rows[name]):
        parameters = inspect.signature(operator.attrgetter(name)(s2sad)).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        assert rows[name] == str(bare).replace("(f=None", "(f"), name
