import os
import resource
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import sppnet
from sppnet import InputError
from sppnet.tasks.search import Update, updating
from sppnet.tasks.search.blocks import scan
from sppnet.tasks.search.index import _stored_embedder
from sppnet.tasks.search.matches import matches
from sppnet.tasks.search.store import connected, stored_folders

QUERIES = np.eye(2, 1072)
BUILT = {}


@pytest.fixture(autouse=True)
def one_network(monkeypatch):
    """Every index here holds the same network, so it is built once."""
    monkeypatch.setattr(
        "sppnet.tasks.search.index._stored_embedder",
        lambda path, digest, device: (
            BUILT.get(digest) or BUILT.setdefault(digest, _stored_embedder(path, digest, device))
        ),
    )


def contents(index):
    """Each file's score and region for a fixed query, after checking that nothing is left over."""
    ranking = list(scan(index.path, QUERIES))
    with connected(index.path) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        for rows in "pictures", "regions", "(SELECT DISTINCT digest FROM files)":
            assert database.execute(f"SELECT count(*) FROM {rows}").fetchall() == [(len(ranking),)]
        codes = database.execute("SELECT total(length(block) - 16) FROM vectors").fetchall()
        assert codes == [(len(ranking) * 2 * 1088,)]
        found = matches(database, ranking, stored_folders(database, index.path))
        return {match.path: (match.score, match.box) for match in found}


def test_only_new_contents_go_to_the_network(index, folder, quick, paint):
    before = index.path.read_bytes()
    assert index.update(folder, describe=quick) == Update(unchanged=4)
    assert index.path.read_bytes() == before

    times = (folder / "a.bmp").stat()
    paint(folder / "a.bmp", 50)
    os.utime(folder / "a.bmp", ns=(times.st_atime_ns, times.st_mtime_ns))
    paint(folder / "new.bmp", 60)
    (folder / "b.bmp").rename(folder / "renamed.bmp")
    shutil.copy(folder / "é 细胞/c.BMP", folder / "twin.bmp")
    os.utime(folder / "é 细胞/c.BMP", (0, 0))
    (folder / "é 细胞/d.bmp").unlink()
    done = index.update(folder, describe=quick)
    assert done == Update(added=2, changed=1, moved=1, removed=1, unchanged=1)
    assert quick.asked == ["a.bmp", "new.bmp"]


def test_any_history_gives_what_a_fresh_index_does(index, folder, quick, paint, tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(8):
        for _ in range(3):
            first, second = (folder / f"{name}.bmp" for name in rng.choice(list("abefg"), 2))
            if not first.exists() or rng.random() < 0.4:
                paint(first, int(rng.integers(6)))
            elif first == second:
                first.unlink()
            else:
                first.replace(second)
        index.update(folder, describe=quick)
        assert set(contents(index)) == set(folder.rglob("*.[bB]*"))
    fresh = sppnet.Index(tmp_path / "fresh")
    fresh.update(folder, describe=quick)
    assert contents(index) == contents(fresh)


def test_a_damaged_file_is_named_each_time_and_loses_its_old_vectors(index, folder, quick):
    (folder / "a.bmp").write_bytes(b"BM")
    os.mkfifo(folder / "pipe.jpg")
    for _ in range(2):
        errors = sorted(index.update(folder, describe=quick).errors)
        assert [error.split(": ")[0] for error in errors] == [
            str(folder / "a.bmp"),
            str(folder / "pipe.jpg"),
        ]
    assert len(contents(index)) == 3


def test_a_file_that_changes_under_the_network_waits_for_the_next_run(index, folder, quick, paint):
    def meddling(embedder, paths):
        for outcome in quick(embedder, paths):
            (folder / "new.bmp").write_bytes((folder / "new.bmp").read_bytes() + b"\0")
            yield outcome

    paint(folder / "new.bmp", 70)
    assert "changed during" in index.update(folder, describe=meddling).errors[0]
    assert index.update(folder, describe=quick) == Update(added=1, unchanged=4)


def test_an_absent_or_empty_folder_leaves_the_index_alone(index, folder, tmp_path):
    folder.rename(tmp_path / "away")
    with pytest.raises(InputError, match="no such folder"):
        index.update(folder)
    folder.mkdir()
    with pytest.raises(InputError, match="found no images"):
        index.update(folder)
    assert len(index) == 4
    assert index.update(folder, force=True) == Update(removed=4)
    assert contents(index) == {}


def test_images_behind_a_broken_link_are_kept(index, folder, tmp_path):
    (folder / "é 细胞").rename(tmp_path / "disk")
    (folder / "é 细胞").symlink_to(tmp_path / "unplugged")
    done = index.update(folder)
    assert (done.removed, len(done.errors), len(index)) == (0, 1, 4)
    assert index.update(folder, force=True).removed == 2


def test_another_folder_is_refused_but_a_moved_one_is_followed(index, folder, quick, paint):
    for name in "a.bmp", "b.bmp":
        paint(folder.with_name("other") / name, 99)
    for other in folder.with_name("other"), folder / "é 细胞":
        with pytest.raises(InputError, match="is the index of"):
            index.update(other)
    moved = folder.rename(folder.with_name("moved"))
    assert index.update(moved, describe=quick) == Update(unchanged=4)
    assert quick.asked == []
    assert all(path.exists() for path in contents(index))
    assert index.update(folder.parent, describe=quick) == Update(added=2, moved=4)


def test_a_copy_finds_its_own_files_and_a_lone_index_the_originals(index, folder, tmp_path):
    copy = shutil.copytree(folder.parent, tmp_path / "copy")
    assert all(copy in path.parents for path in contents(sppnet.Index(copy / index.path.name)))
    assert contents(sppnet.Index(shutil.copy(index.path, tmp_path))) == contents(index)


def test_work_is_stored_as_it_goes_and_updates_may_overlap(
    index, folder, quick, paint, monkeypatch
):
    monkeypatch.setattr(updating, "_PICTURES_PER_STEP", 2)
    for shade in range(10, 16):
        paint(folder / f"{shade}.bmp", shade)

    def overtaken(embedder, paths):
        outcomes = list(quick(embedder, paths))
        yield from outcomes[:3]
        assert len(index) == 6
        assert sppnet.Index(index.path).update(folder, describe=quick).added == 4
        yield from outcomes[3:]

    index.update(folder, describe=overtaken)
    assert len(contents(index)) == 10


def test_an_update_stops_if_the_index_is_given_another_folder(index, folder, quick, paint):
    def overtaken(embedder, paths):
        index.update(folder / "é 细胞", force=True)
        yield from quick(embedder, paths)

    paint(folder / "new.bmp", 9)
    with pytest.raises(InputError, match="another update"):
        index.update(folder, describe=overtaken)
    assert {path.name for path in contents(index)} == {"c.BMP", "d.bmp"}


def test_a_full_disk_leaves_the_index_as_it_was(index, folder, quick, paint):
    for shade in range(10, 90):
        paint(folder / f"{shade}.bmp", shade)
    before, limits = contents(index), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (index.path.stat().st_size, limits[1]))
    try:
        with pytest.raises(InputError, match="disk"):
            index.update(folder, describe=quick)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(index) == before


def test_other_files_are_never_taken_for_an_index(folder, tmp_path):
    with closing(sqlite3.connect(tmp_path / "own.db")) as database:
        database.execute("CREATE TABLE mine (x)")
    for name, text in ("one", "x"), ("notes", "words " * 200), ("background.txt", ""):
        (tmp_path / name).write_text(text)
    for path in [*filter(os.path.isfile, tmp_path.iterdir()), folder / "a.bmp"]:
        before = path.read_bytes()
        with pytest.raises(InputError, match=r"not (an sppnet|of an) index"):
            sppnet.Index(path).update(folder)
        assert path.read_bytes() == before


def test_a_newer_or_a_cut_index_is_refused(index, folder):
    whole = index.path.read_bytes()
    with connected(index.path) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format 2 needs a newer"):
        index.update(folder)
    index.path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="damaged"):
        index.search(folder / "a.bmp")
