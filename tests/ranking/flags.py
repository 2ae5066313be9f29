import numpy as np

from splitscore.options import RankOptions
from splitscore.ranking.rank import rank_dataset
from tests.tables import make_dataset


def make_array_dataset(table, **dataset_fields):
    return make_dataset(
        {name: np.asarray(values).tolist() for name, values in table.items()}, **dataset_fields
    )


def get_flags(dataset, kind):
    columns = rank_dataset(dataset, RankOptions()).columns
    return {c.name: flag for c in columns for flag in c.flags if flag.kind == kind}
