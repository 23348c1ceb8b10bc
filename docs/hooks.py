"""Makes the site's home page and navigation from README.md, and a page of each source file that is linked."""

import posixpath
import re
from pathlib import Path
from typing import Any

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"(?<=\]\()(?!https?:)[\w./-]+(?=[#)])")


def on_config(config: MkDocsConfig) -> None:
    manual = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]
    config.nav = [{"Home": "index.md"}]
    for section, row in re.findall(r"^\| (\w+) \| (.*\]\(.*)", manual, re.MULTILINE):
        config.nav.append(
            {section: [{name: page} for name, page in re.findall(r"\[(.*?)\]\(docs/(.*?)\)", row)]}
        )


def on_files(files: Files, config: MkDocsConfig) -> None:
    def add(uri: str, content: str) -> None:
        if uri not in files.src_uris:
            files.append(File.generated(config, uri, content=content))

    def relinked(path: str, uri: str) -> str:
        def within_site(link: re.Match[str]) -> str:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), link[0]))
            if target == "README.md":
                target = "index.md"
            elif not target.startswith("docs/"):
                source, language = (ROOT / target).read_text(encoding="utf-8"), Path(target).suffix[1:]
                add(f"source/{target}.md", f"# `{target}`\n\n````{language}\n{source}\n````")
                target = f"source/{target}.md"
            return posixpath.relpath(target.removeprefix("docs/"), posixpath.dirname(uri) or ".")

        return LINK.sub(within_site, (ROOT / path).read_text(encoding="utf-8"))

    for page in files.documentation_pages():
        page.content_string = relinked(f"docs/{page.src_uri}", page.src_uri)
    add("index.md", relinked("README.md", "index.md"))


class NoClassVariables(griffe.Extension):
    """Griffe takes a dataclass's bare `ClassVar` for an argument of its constructor."""

    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        for name, member in list(cls.members.items()):
            if isinstance(member, griffe.Attribute) and str(member.annotation) == "ClassVar":
                del cls.members[name]
