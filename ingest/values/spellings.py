"""Patterns by which both a column's role and its values are recognised."""

import re

# Names of columns whose digits are labels, and of those that hold money or dates however they are written.
LABELS = re.compile(
    r"[._](ids?|code|no|number|zip|zipcode|postcode|sku|ean|gtin|upc|isbn|barcode|brand|vendor|category|subcategory"
    r"|class|subclass|department|group|type|area|region|store|occupation|reference|mpn)$"
)
MONEY = re.compile(r"[._](price|cost|msrp|rrp)(_(usd|eur|gbp|net|gross))?$")
DATES = re.compile(
    r"[._](date|at|on|since|until|timestamp|created|updated|added|joined|released|birthday|dob)$|[._]date_"
)

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# How a text starts that is a date. Without a clock or a whole year, 10/12/14 may be sizes and 1.2.10 a version.
FULL_DATE = (
    r"(?i)^([a-z]{3,9},? )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[/.-]\d\d?[/.-](\d{4}|\d\d,? \d\d?:\d\d)"
    rf"|\d\d?[ .-]+{_MONTH}[ ,.-]+(\d\d)?\d\d|{_MONTH}[ .]+\d\d?,? \d{{4}})(\D|$)"
)
DATE = rf"{FULL_DATE}|^\d\d?[/.-]\d\d?[/.-]\d\d$"

EMAIL = r"[^\s@,;'\"/]{1,64}@[\w-]+(\.[\w-]+)+"
