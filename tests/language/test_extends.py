import pytest

from cclm.language import SpecError, check_file, check_text, limits
from tests.language.helpers import meaning, shown

BASE = """\
param k = 1
set S = {u}
var x[S]
var spare[S]
maximize k * x[u]
constraint first: x[u] <= k
constraint second: spare[u]
"""


@pytest.fixture
def checking(tmp_path):
    """Writes files, and checks the last."""

    def run(**texts):
        for name, text in {"base": BASE, **texts}.items():
            (tmp_path / f"{name}.cclm").write_text(text)
        return check_file(tmp_path / f"{list(texts)[-1]}.cclm")

    return run


def test_a_redeclared_name_is_replaced_wherever_it_stood(checking):
    checked = checking(
        middle='extends "base.cclm"\ndrop spare, second,\nset S = {u, v}\nparam late = 2 \\\n',
        top='  extends "middle"\n  def k = late + 1\n  constraint first:\n    x[v]\n  minimize k\n',
    )
    assert checked.params == {"late": 2}
    assert [(table.name, table.axes[0].symbols) for table in checked.tables.values()] == [("x", ("u", "v"))]
    assert (checked.objective.sense, shown(checked.objective.value)) == ("minimize", "(+ late 1)")
    assert [shown(one.statements[0].formula) for one in checked.constraints.values()] == ["x['v']"]
    assert meaning(check_text(checked.source)) == meaning(checked)


def test_a_dropped_name_may_be_declared_anew(checking):
    assert checking(top='extends "base"\nparam k = 5\ndrop k').params == {"k": 5}


def test_a_file_beside_comes_before_a_bundled_one_but_never_itself(checking):
    assert checking(opinion='extends "opinion"\nparam max_targets = 1').params["entity_weight"] == 0.7
    assert checking(top='extends "opinion"').params["max_targets"] == 1


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"top": 'extends "base"\ndrop spare'}, r"base.cclm:7:20: 'spare' was dropped at \S*top.cclm:2"),
        ({"top": 'extends "base"\ndrop secnd'}, "top.cclm:2:6: .* did you mean 'second'"),
        ({"top": 'extends "opinoin"\nmaximize x'}, "top.cclm:1:9: .* did you mean 'opinion'"),
        ({"top": 'param q = 1\nextends "base"'}, "top.cclm:2:9: 'extends' comes first"),
        ({"top": 'extends "base"\nextends "base"'}, "top.cclm:2:9: .* only once"),
        ({"top": "# to do"}, "declares nothing"),
        ({"top": 'extends "top"'}, "top.cclm -> top.cclm"),
        ({"one": 'extends "two"', "two": 'extends "one"'}, "two.cclm -> one.cclm -> two.cclm"),
        ({"top": 'extends "a\\u0000b"'}, "no such file"),
        (
            {"n0": "", **{f"n{n + 1}": f'extends "n{n}"' for n in range(limits.MAX_FILES)}},
            f"limit of {limits.MAX_FILES} files",
        ),
    ],
)
def test_errors(checking, texts, message):
    with pytest.raises(SpecError, match=message) as caught:
        checking(**texts)
    assert len(caught.value.problems) == 1
