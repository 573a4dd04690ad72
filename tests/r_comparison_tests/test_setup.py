import subprocess
import sys
import tarfile
from types import SimpleNamespace

import pytest

from pyirtbridge import EngineError
from r_comparison import installation, installer, packages, session
from tests import r_fixtures


@pytest.fixture
def conda(no_r, monkeypatch):
    """A stand-in for py-rattler's solver and installer, which notes each installation."""
    rattler, state = pytest.importorskip("rattler"), SimpleNamespace(installs=[], failure=None)

    async def solve(channels, specs, **options):
        assert channels == ["conda-forge"]
        return [SimpleNamespace(name=SimpleNamespace(normalized=spec), version=1, build=0, size=2e6) for spec in specs]

    async def install(records, prefix, *, cache_dir, installed_packages):
        prefix.mkdir(exist_ok=True)
        state.installs.append("afresh" if installed_packages == [] else "added")
        if state.failure:
            raise state.failure

    monkeypatch.setattr(rattler, "solve", solve)
    monkeypatch.setattr(rattler, "install", install)
    return state


@pytest.fixture
def repository(r, tmp_path, monkeypatch):
    """A local CRAN-like repository with one tiny package, which `r setup` is made to want."""
    source, contrib = tmp_path / "tinyscore", tmp_path / "cran" / "src" / "contrib"
    (source / "R").mkdir(parents=True)
    contrib.mkdir(parents=True)
    fields = "Package: tinyscore\nVersion: 0.1\n"
    (source / "DESCRIPTION").write_text(f"{fields}Title: Tiny\nDescription: Tiny.\nLicense: MIT\n")
    (source / "NAMESPACE").write_text("export(answer)\n")
    (source / "R" / "answer.R").write_text("answer <- function() 42\n")
    with tarfile.open(contrib / "tinyscore_0.1.tar.gz", "w:gz") as archive:
        archive.add(source, "tinyscore")
    (contrib / "PACKAGES").write_text(fields)
    monkeypatch.setattr(packages, "PACKAGES", ("mirt", "tinyscore"))
    monkeypatch.setattr(installation.Installation, "libraries", tmp_path / "libraries")
    monkeypatch.setattr(installer, "install", lambda **options: None)
    monkeypatch.setattr(session, "_idle", [])
    yield tmp_path / "cran"
    session.close()


def test_status_without_r_gives_the_remedy_and_downloads_nothing(no_r, command, tmp_path):
    code, output, _ = command("r", "status")
    assert code == 1
    assert "pyirtbridge r setup" in output
    assert not list(tmp_path.iterdir())


def test_status_gives_the_versions(r, command):
    code, output, _ = command("r", "status")
    assert code == 0
    assert f"mirt  {r('format(packageVersion(name))', name='mirt')[0]}" in output


def test_a_missing_r_fails_in_ci_and_skips_elsewhere(no_r, monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(pytest.fail.Exception, match="r setup"):
        r_fixtures.need("mirt")
    monkeypatch.delenv("CI")
    with pytest.raises(pytest.skip.Exception, match="r setup"):
        r_fixtures.need("mirt")


def test_setup_shows_the_size_and_does_its_work_once(conda):
    said = []
    installer.install(say=said.append)
    assert "10 MB to download" in said[-1]
    installer.install(say=said.append)
    assert "already installed" in said[-1]
    installer.install(reticulate=True)
    installer.install(force=True)
    assert conda.installs == ["afresh", "added", "afresh"]
    assert installer.RETICULATE in installation.receipt().read_text()


@pytest.mark.parametrize(("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(), EngineError)])
def test_an_interrupted_setup_is_not_used_and_is_finished_next_time(conda, failure, raised):
    installer.install()
    conda.failure = failure
    with pytest.raises(raised):
        installer.install(reticulate=True)
    with pytest.raises(EngineError, match="unfinished"):
        installation.find()
    conda.failure = None
    installer.install()
    assert conda.installs[-1] == "afresh"
    assert installation.find().private


def test_the_cran_step_can_be_off_can_fail_and_can_be_run_again(r, repository, command, monkeypatch, tmp_path):
    monkeypatch.setenv("PYIRTBRIDGE_CRAN", "off")
    for arguments, said in [
        ((), "CRAN is switched off"),
        (("--cran", repository, "--no-cran"), "CRAN is switched off"),
        (("--cran", (tmp_path / "nowhere").as_uri()), "tinyscore could not be installed"),
    ]:
        code, output, _ = command("r", "setup", *arguments)
        assert (code, said in output, "The rest works without tinyscore" in output) == (0, True, True)
    r("dir.create(file.path(getOption('pyirtbridge.library'), '00LOCK-tinyscore'))")  # as Ctrl-C leaves it
    assert "tinyscore 0.1" in command("r", "setup", "--cran", repository)[1]
    assert r("tinyscore::answer()") == 42
    assert "Installing" not in command("r", "setup", "--cran", repository)[1]


def test_the_users_own_r_is_preferred_only_with_rpy2(monkeypatch):
    monkeypatch.delenv("PYIRTBRIDGE_R", raising=False)
    monkeypatch.setenv("R_HOME", "/their/R")
    monkeypatch.setattr(installation, "find_spec", lambda name: None)
    assert installation.wanted().private
    assert installation.wanted().environment()["R_HOME"] != "/their/R"
    monkeypatch.setattr(installation, "find_spec", lambda name: object())
    own = installation.find()
    assert (own.python[0], own.environment()["R_HOME"]) == (sys.executable, "/their/R")


def test_the_command_line_starts_without_heavy_imports():
    code = "import sys, r_comparison.cli; print(*{'numpy', 'rattler', 'rpy2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
