import gzip

import highspy
import pytest
from hypothesis import given

import cclm
from benchmarks.opinions import generated
from tests.oracle.checks import examples
from tests.oracle.generator import cases

glpk = pytest.importorskip("swiglpk")


def by_highs(path):
    """The optimum or None, and the names of the columns."""
    model = highspy.Highs()
    model.silent()
    model.setOptionValue("mip_rel_gap", 0.0)
    model.setOptionValue("presolve", "off")
    assert model.readModel(str(path)) == highspy.HighsStatus.kOk
    model.run()
    solved = model.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return model.getObjectiveValue() if solved else None, model.getLp().col_names_


def by_glpk(path):
    glpk.glp_term_out(glpk.GLP_OFF)
    model, settings = glpk.glp_create_prob(), glpk.glp_iocp()
    if path.suffix == ".lp":
        assert glpk.glp_read_lp(model, None, str(path)) == 0
    else:
        assert glpk.glp_read_mps(model, glpk.GLP_MPS_FILE, None, str(path)) == 0
    glpk.glp_init_iocp(settings)
    settings.presolve = glpk.GLP_ON
    glpk.glp_intopt(model, settings)
    optimum = glpk.glp_mip_obj_val(model) if glpk.glp_mip_status(model) == glpk.GLP_OPT else None
    names = [glpk.glp_get_col_name(model, j + 1) for j in range(glpk.glp_get_num_cols(model))]
    glpk.glp_delete_prob(model)
    return optimum, names


def assert_exports(spec, instance, optimum, folder, params=None):
    """Returns the names of the columns, on which the readers agree."""
    found = []
    for suffix in ".lp", ".mps":
        spec.export(instance, path := folder / f"program{suffix}", params)
        negated = optimum is not None and suffix == ".mps" and "minimize" not in spec.source
        for read in by_highs, by_glpk:
            value, names = read(path)
            assert value == pytest.approx(-optimum if negated else optimum, abs=1e-6)
            found.append(names)
    assert found == found[:1] * 4
    return found[0]


@examples(90)
@given(cases(max_instances=1, numeric=None))
def test_highs_and_glpk_reach_the_brute_force_optimum_from_both_formats(tmp_path_factory, case):
    folder, optimum = tmp_path_factory.mktemp("export"), case.oracles[0].best()
    assert_exports(cclm.parse(case.text), case.instances[0], optimum, folder, case.params)


def test_an_opinion_sentence_is_exported_with_readable_names(tmp_path):
    spec, (instance,) = cclm.load("opinion"), generated(1, tokens=14)
    names = assert_exports(spec, instance, spec.solve(instance).objective, tmp_path)
    assert {f"link({o},{role},{a})" for o, role, a, _ in instance["relation"]} < set(names)
    assert "\n uniqueness.23(0)" in (tmp_path / "program.lp").read_text()


@pytest.mark.parametrize("name", ["x", "inference", "nan", "e1", "Binary", "st", "free", "v" * 200])
def test_any_symbol_and_any_name_is_safe(tmp_path, name):
    symbols = ["B-PER", "B_PER", "B%2DPER", "a b", "a,b", "<= 1", "End", "é", "日本", "$*", ":", "'MARKER'"]
    symbols += ["é" * 100 + "1", "é" * 100 + "2"]
    listed = ", ".join(f'"{symbol}"' for symbol in symbols)
    spec = cclm.parse(
        f"set S = {{{listed}}}\npotential p[S]\nvar {name} over p\nmaximize p @ {name} - 2.5\n"
        f"constraint {name}:\n  for s in S, t in S if s < t:\n    {name}[s] + {name}[t] <= 1\n"
    )
    scores = {symbol: score for score, symbol in enumerate(symbols)}
    names = assert_exports(spec, {"p": scores}, len(symbols) - 1 - 2.5, tmp_path)
    assert len(set(names)) == len(symbols) + 1


def test_the_suffix_chooses_the_format(tmp_path):
    spec, instance = cclm.parse("set S\nvar x[S]"), {"S": 0}
    assert_exports(spec, instance, 0, tmp_path)
    spec.export(instance, tmp_path / "packed.LP.gz")
    assert gzip.decompress((tmp_path / "packed.LP.gz").read_bytes()) == (tmp_path / "program.lp").read_bytes()
    with pytest.raises(cclm.Error, match=r"program\.txt: the name must end in \.lp or \.mps"):
        spec.export(instance, tmp_path / "program.txt")
