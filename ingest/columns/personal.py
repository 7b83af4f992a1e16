"""Columns that single a person out. They say nothing of taste, and become attributes only if a flag names them."""

import re

from polyrec.ingest.columns.names import ROLES

_IDS = frozenset(" ".join(ROLES["users"]["user_id"]).split())
_PLACES = "country|city|town|state|province|region|county"
_GROUPS = "group|segment|plan|tier|store|shop|channel|category|brand|language|occupation|campaign|source|website"
_WORDS = """e_?mail mail phone telephone tel mobile cell fax password pass hash token secret ssn iban vat taxvat
    passport company notes? comments? memo remarks? message instructions bio about description signature avatar login
    street addr(ess)?\\d? ip latitude longitude lat lon lng
    nom pr[eé]nom nombre apellidos?"""
_PERSONAL = re.compile(rf"(^|_)([a-z]*name|{'|'.join(_WORDS.split())})\d?(_|$)")
_GENERAL = re.compile(
    rf"(^|_)({_PLACES}|zip|postcode|postal)(_(code|name))?$|(^|_)({_GROUPS})_name$"
    r"|^(accepts|is|has)_|^last_login|_(size|count|type|date|at)$"
)


def is_personal(name: str) -> bool:
    """For an attribute's name. `billing_name` and `default_address_phone` are; `default_address_country` is not."""
    return name.replace("_", "") in _IDS or bool(_PERSONAL.search(name) and not _GENERAL.search(name))
