"""A custom attribute kind, defined outside the package: postcodes with a common prefix are similar."""

from itertools import takewhile

import bizrec_widgets as bz
from bizrec_widgets.cases import editing


class Postcode(bz.AttributeKind):
    """Similarity is the length of the common prefix divided by the length of the longer postcode."""

    def parse(self, text):
        """Normalise "ec1a 1bb" to "EC1A1BB", in files and in queries."""
        return text.replace(" ", "").upper()

    def similarity(self, query_value, case_value):
        """Compare two non-blank values. This depends on no other case, so leave-one-out is exact."""
        pairs = zip(query_value, case_value, strict=False)
        common_prefix = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
        return len(common_prefix) / max(len(query_value), len(case_value))

    def terms(self, value):
        """Return the area, the district and the full code, as features for `Linear` and `Auto`."""
        return [value[:1], value[:2], value]


cases = bz.sample("wholesale")
first_digit = cases.cases["region"].factorize(sort=True)[0] + 1
table = cases.cases.assign(postcode=[f"{digit}{row:03}" for row, digit in enumerate(first_digit)])
cases = editing.with_kind(bz.load(cases.tables() | {"cases": table}, cases.schema), "postcode", Postcode)

by_postcode = bz.CaseBased({"postcode": 1}, neighbours=10)
print(by_postcode.fit(cases).recommend({"postcode": "20 17"}, n=3))
print(bz.Experiment(cases).run({"Postcode": by_postcode, "Popular": bz.Popular()}).summary)
# In a notebook, bz.Calibrate(cases) now has a slider for the postcode.
