import pytest

from polyrec.cli import main
from polyrec.core.errors import BundleError
from polyrec.core.experiment_file import read_experiments, start_experiment
from polyrec.core.home import Home
from polyrec.core.registry import Registry
from polyrec.core.schema.analytics import NewExperiment
from tests.support.versions import add_version


@pytest.fixture
def home(home_copy):
    return Home.open(home_copy)


@pytest.fixture
def registry(home):
    return Registry(home)


@pytest.fixture
def versions(registry):
    return registry.live(), add_version(registry), add_version(registry)


def start(home, name, *models):
    variants = [{"name": str(number), "model_version": model} for number, model in enumerate(models)]
    start_experiment(home, NewExperiment(name=name, placements=[name], variants=variants))


def test_a_rollback_is_remembered_until_a_newer_model_goes_live(registry, versions):
    first, second, third = versions
    registry.promote(second)
    assert registry.rolled_back_to() is None
    registry.rollback()
    assert registry.rolled_back_to() == first
    registry.promote(second, same_model=True)
    assert registry.rolled_back_to() == second
    registry.promote(third)
    assert registry.rolled_back_to() is None
    registry.promote(first)
    assert registry.rolled_back_to() == first


def test_a_rollback_to_another_version_than_expected_is_refused(home, registry, versions, capsys):
    first, second, third = versions
    registry.promote(second)
    registry.promote(third)
    with pytest.raises(BundleError, match=f"would now serve {second}"):
        registry.rollback(first)
    assert registry.live() == third
    start(home, "trial", first, third)
    main(["models", "rollback", second, "--home", str(home.path)])
    assert registry.live() == second
    assert f"'trial' is stopped. Its model {third} was rolled back." in capsys.readouterr().out


def test_a_promotion_stops_only_the_experiments_that_it_would_spoil(home, registry, versions):
    first, second, third = versions
    start(home, "against live", None, second)
    start(home, "both named", first, second)
    start(home, "another model", None, third)
    start(home, "no model", None, None)
    assert list(registry.promote(second)) == ["against live"]
    assert list(registry.rollback()) == ["both named"]
    assert [bool(one.stopped_at and one.stop_reason) for one in read_experiments(home)] == [True, True, False, False]


def test_a_damaged_version_is_listed_with_its_problem(home, registry, versions, capsys):
    (registry.path(versions[1]) / "report.json").write_text("{")
    main(["models", "--home", str(home.path)])
    assert ["is damaged" in line for line in capsys.readouterr().out.splitlines()[1:]] == [False, True, False]
