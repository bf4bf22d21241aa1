"""A custom recommender with exact leave-one-out: "those who chose this also chose"."""

from dataclasses import dataclass

import bizrec_widgets as bz

DAMPING = bz.Setting("Damping", "High trusts rare items less.", slider=(1, 50, 1), allowed=(1, 1000))


def count_pairs(partition):
    """Return [items, items]: the co-occurrence counts. They are computed once per partition."""
    return partition.matrix.T @ partition.matrix


@dataclass(frozen=True)
class AlsoChose(bz.Recommender):
    """An item's score is its frequency among all cases, plus its frequency among the holders of each shown item."""

    damping: int = DAMPING.field(5)
    subtracts = True  # Declares that `score` subtracts the absent cases from all fitted values.

    def score(self, queries):
        holdings = queries.partition.matrix  # [cases, items]
        absent = queries.absent_in_partition[queries.profile]  # [queries, cases]
        holders = queries.partition.popularity - (absent @ holdings).toarray()  # [queries, items]
        weights = queries.shown_in_partition.toarray() / (holders + self.damping)
        with_all_cases = weights @ queries.fit_partition(count_pairs)
        from_absent_cases = (absent.multiply(weights @ holdings.T) @ holdings).toarray()
        share_of_all = holders / queries.training_in_partition[queries.profile, None].clip(1)
        return bz.Scores.from_table(queries, share_of_all + with_all_cases - from_absent_cases)


if __name__ == "__main__":
    print(*bz.check_recommender(AlsoChose()), sep="\n")
    print(bz.Experiment(bz.sample()).run({"Also chose": AlsoChose(), "Popular": bz.Popular()}).by_verbosity())
