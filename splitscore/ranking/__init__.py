"""Score, test, sort and flag the columns of a dataset. The entry point is `rank.rank_dataset`."""
