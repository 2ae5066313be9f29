"""The text report on a fitted tree, and the summary that the HTML page reuses."""
