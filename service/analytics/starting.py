"""Refuses an experiment that could not mean what it says."""

import time

from polyrec.core.bundle import verify
from polyrec.core.registry import Registry
from polyrec.core.schema.analytics import NewExperiment, Variant
from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.service.http.errors import RequestError
from polyrec.service.http.field_checks import check_saved


def check_settings(new: NewExperiment, catalogue: Catalogue) -> None:
    """Uses the catalogue, so it runs on the event loop."""
    _refuse_blank("name", new.name)
    for number, variant in enumerate(new.variants):
        _refuse_blank(f"variants[{number}].name", variant.name)
        _check_variant(f"variants[{number}]", variant, catalogue)


def check_models(new: NewExperiment, registry: Registry) -> None:
    """Reads every file of the models."""
    for number, variant in enumerate(new.variants):
        if variant.model_version in registry.versions():
            verify(registry.path(variant.model_version))
        elif variant.model_version:
            raise _refusal(f"variants[{number}].model_version", "names no model here. GET /models lists the versions.")


def _refuse_blank(field: str, name: str) -> None:
    if name.isspace():
        raise _refusal(field, "is blank. Give a name that says what is being tried.")


def _check_variant(path: str, variant: Variant, catalogue: Catalogue) -> None:
    if variant.holdout and (variant.model_version or variant.strategy or variant.options or variant.diversity):
        raise _refusal(f"{path}.holdout", "gives no list, so the variant's other settings would do nothing. Drop them.")
    options, now = ListOptions.model_validate(variant.options), int(time.time())
    check_saved(catalogue.field_names, options, f"{path}.options.")
    listed = catalogue.is_listed(slice(catalogue.item_count), now)
    filters = {"filter": options.filter} | {f"boost[{at}].filter": one.filter for at, one in enumerate(options.boost)}
    for name, filter in filters.items():
        if filter and not (listed & catalogue.matching(filter, now)[: len(listed)]).any():
            raise _refusal(f"{path}.options.{name}", "matches no listed item. Check its values.")


def _refusal(field: str, problem: str) -> RequestError:
    return RequestError(422, f"{field} {problem}", field)
