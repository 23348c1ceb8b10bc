"""One contract for the three places where work can run, then what is particular to each."""

import importlib
import itertools
import os
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time

import click
import pytest
from click.testing import CliRunner

import cclm
from cclm.cli.options import parallel_options
from cclm.parallel import TASKS_PER_WORKER, map_batches, ordered_map


def local_cluster(workers):
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as running:
        yield running


@pytest.fixture(params=["one job", "two jobs", "cluster"])
def where(request):
    if request.param == "cluster":
        return {"scheduler": request.getfixturevalue("cluster").scheduler_address}
    return {"n_jobs": 1 if request.param == "one job" else 2}


def test_results_keep_their_order(where):
    def slow_at_first(n):
        time.sleep(0.2 if n == 0 else 0)
        return n * n

    assert list(ordered_map(slow_at_first, range(30), **where)) == [n * n for n in range(30)]
    assert list(ordered_map(slow_at_first, [], **where)) == []


def test_items_arrive_as_they_are(where):
    items = [(len, "abc"), {"a": [1, (2,)]}, None, None]
    assert list(ordered_map(lambda item: item, items, **where)) == items


def test_only_a_few_items_are_read_ahead(where):
    endless = itertools.count()
    assert list(itertools.islice(ordered_map(abs, endless, **where), 20)) == list(range(20))
    assert next(endless) <= 20 + 2 * TASKS_PER_WORKER


def test_the_first_error_in_order_comes_through(where):
    def fussy(n):
        time.sleep(0.2 if n == 3 else 0)
        if n >= 3:
            raise cclm.Error(f"item {n} is wrong")
        return n

    results = ordered_map(fussy, range(9), **where)
    assert list(itertools.islice(results, 3)) == [0, 1, 2]
    with pytest.raises(cclm.Error, match=r"^item 3 is wrong$"):
        next(results)


def test_an_error_of_the_input_comes_after_the_earlier_results(where):
    def broken():
        yield from range(5)
        raise cclm.Error("line 6 is wrong")

    results = ordered_map(abs, broken(), **where)
    assert list(itertools.islice(results, 5)) == list(range(5))
    with pytest.raises(cclm.Error, match=r"^line 6 is wrong$"):
        next(results)


def test_an_error_in_a_specification_comes_through(where):
    with pytest.raises(cclm.Error) as here:
        cclm.parse("var x[Nowhere]")
    with pytest.raises(type(here.value)) as there:
        list(ordered_map(lambda text: cclm.parse(text), ["var x[Nowhere]"], **where))
    assert str(there.value) == str(here.value)


def test_each_worker_receives_the_function_once(where):
    calls = itertools.count()
    seen = {}
    for pid, call in ordered_map(lambda _: (os.getpid(), next(calls)), range(40), **where):
        seen.setdefault(pid, []).append(call)
    assert len(seen) <= 2
    assert all(sorted(numbers) == list(range(len(numbers))) for numbers in seen.values())


def test_one_map_can_feed_another(where):
    doubled = ordered_map(lambda n: 2 * n, range(20), **where)
    assert list(ordered_map(str, doubled, **where)) == [str(2 * n) for n in range(20)]


def whole(items):
    return filter(None, [list(items)])


def test_a_live_source_is_answered_before_it_goes_on(where):
    answered = threading.Semaphore(0)

    def conversation():
        for n in range(3):
            yield n
            assert answered.acquire(timeout=60)
        yield 3
        raise cclm.Error("line 5 is wrong")

    results = map_batches(list, conversation(), whole, live=True, **where)
    for n in range(4):
        assert next(results) == n
        answered.release()
    with pytest.raises(cclm.Error, match="line 5"):
        next(results)


def test_a_quick_source_fills_its_batches(monkeypatch):
    monkeypatch.setattr("cclm.parallel.arrivals.PATIENCE", 60)
    assert list(map_batches(lambda batch: [batch], range(999), whole, live=True)) == [list(range(999))]


def test_warm_workers_follow_a_change_of_folder(tmp_path, monkeypatch):
    list(ordered_map(abs, [1], 2))
    monkeypatch.chdir(tmp_path)
    assert list(ordered_map(os.path.abspath, ["."], 2)) == [str(tmp_path.resolve())]


def test_warm_workers_stay_until_a_module_is_reloaded(tmp_path, monkeypatch):
    lexicon = tmp_path / "lexicon.txt"
    lexicon.write_text("old")
    (tmp_path / "reloaded.py").write_text(
        f"import os, pathlib\nWORD = pathlib.Path({str(lexicon)!r}).read_text()\n"
        "def word(_): return WORD, os.getpid()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("reloaded")
    found = {each for _ in range(3) for each in ordered_map(module.word, range(8), 2)}
    assert len(found) <= 2 and {word for word, _ in found} == {"old"}
    lexicon.write_text("new")
    importlib.reload(module)
    assert {word for word, _ in ordered_map(module.word, range(8), 2)} == {"new"}


def test_a_dead_process_is_an_error_and_the_next_call_works():
    with pytest.raises(cclm.Error, match="worker process died"):
        list(ordered_map(os._exit, [1], 2))
    assert list(ordered_map(abs, [-1], -1)) == [1]


def test_a_function_that_cannot_be_sent():
    lock = threading.Lock()
    with pytest.raises(cclm.Error, match="cannot be sent"):
        list(ordered_map(lambda _: lock.locked(), [1], 2))


@pytest.mark.parametrize("n_jobs", [0, -2, 1.5, "2"])
def test_a_wrong_number_of_jobs(n_jobs):
    with pytest.raises(cclm.Error, match="number of jobs"):
        ordered_map(abs, [], n_jobs)


def test_the_options():
    command = click.command()(parallel_options(lambda jobs, scheduler: print(jobs, scheduler)))
    assert CliRunner().invoke(command, []).output == "1 None\n"
    assert CliRunner().invoke(command, ["--jobs", "3", "--scheduler", "a"]).output == "3 a\n"
    assert CliRunner().invoke(command, ["--jobs", "0"]).exit_code == 2


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_a_script_without_a_guard_leaves_no_process_behind(tmp_path, ending):
    script = """
        import os, signal, time
        from cclm.parallel import ordered_map

        def work(n):
            os.write(1, b"working\\n")
            time.sleep(600)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            list(ordered_map(work, range(9), n_jobs=2))
        except KeyboardInterrupt:
            print("stopped")
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        env={**os.environ, "TMPDIR": str(tmp_path)},
    ) as process:
        assert [process.stdout.readline() for _ in range(2)] == [b"working\n"] * 2
        if ending == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.kill()
        # The pipe closes only when every worker has gone too.
        output, _ = process.communicate(timeout=60)
    # On a busy machine, loky may go on to warn of a semaphore that it has removed already.
    assert ending == "kill" or (output.startswith(b"stopped\n") and b"Traceback" not in output)


def test_a_cluster_survives_a_worker_killed_midway(cluster):
    def work(n):
        time.sleep(0.02)
        return n, os.getpid()

    results = ordered_map(work, range(100), scheduler=cluster.scheduler_address)
    first = list(itertools.islice(results, 30))
    assert len({pid for _, pid in first}) == 2
    victim = first[-1][1]
    os.kill(victim, signal.SIGTERM)
    rest = list(results)
    assert [n for n, _ in first + rest] == list(range(100))
    assert rest[-1][1] != victim
    assert not [name for name in cluster.scheduler.worker_plugins if name.startswith("cclm")]


def test_a_cluster_without_workers(monkeypatch):
    with local_cluster(0) as empty:
        monkeypatch.setattr("cclm.parallel.cluster.WAIT_SECONDS", 2)
        with pytest.raises(cclm.Error, match="has no workers"):
            list(ordered_map(abs, [1], scheduler=empty.scheduler_address))


def test_a_scheduler_that_stops_midway():
    with local_cluster(1) as short_lived:
        results = ordered_map(abs, itertools.count(), scheduler=short_lived.scheduler_address)
        assert next(results) == 0
    with pytest.raises(cclm.Error, match="was lost"):
        list(results)


def test_an_address_where_nothing_listens(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("cclm.parallel.cluster.WAIT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(cclm.Error, match="no Dask scheduler answers"):
            list(ordered_map(abs, [1], scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}"))


def test_a_scheduler_without_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "cclm.parallel.cluster", raising=False)
    with pytest.raises(cclm.Error, match=r"pip install 'cclm\[dask\]'"):
        ordered_map(abs, [1], scheduler="unused")
