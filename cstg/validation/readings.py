"""The readings that an audit takes unasked, for a cohort that needs them where the audited table did not."""

from collections.abc import Iterator

import numpy as np

from cstg.data.cells import Numbers, Rules, read_labels
from cstg.data.nonfeatures import names_subject
from cstg.data.outliers import certain_codes
from cstg.data.roles import Roles
from cstg.data.schema import Schema
from cstg.data.subjects import repeating_ids
from cstg.io.text import number_text
from cstg.messages.findings import Finding
from cstg.messages.phrases import quote


def blank_codes(roles: Roles, schema: Schema) -> Iterator[Finding]:
    """Make `roles` read a code such as -99 as a blank, in the amounts of `schema` and in a numeric target."""
    counts = {encoder.name for encoder in schema.count_encoders}
    encoders = (*schema.feature_encoders, *schema.context_encoders, *schema.covariate_encoders)
    places = [
        roles.table.match(one.name) for one in encoders if one.kind == "numeric" and one.name not in counts
    ]
    for place in places if schema.classes else [*places, roles.target]:
        if place is None or not isinstance(cells := roles.read(place), Numbers):
            continue
        if codes := roles.may_be_missing(certain_codes(cells)):
            roles.add_missing(place, codes)
            message = (
                f"In {quote(roles.table.names[place])}, {' and '.join(map(number_text, codes))} is far from all other "
                "values, and is read as missing. If it is a real number, give --not-missing VALUE."
            )
            yield Finding("possible_missing_code", "info", message)


def group_subjects(roles: Roles, used: np.ndarray, response: np.ndarray) -> Iterator[Finding]:
    """Make a subject's ID the group of `roles`, if it repeats in the rows `used`, whose target is `response`."""
    table = roles.table
    ids = {
        name: read_labels(column, Rules(case_sensitive=True)).take(used)
        for name, column in zip(table.names, table.columns, strict=True)
        if names_subject(name)
    }
    for found in repeating_ids(ids, response, None)[:1]:
        roles.group = table.find(found.name)
        message = f"{quote(found.name)} repeats ({found.detail}), so it is taken as --group."
        yield Finding("repeated_subjects", "info", message)
