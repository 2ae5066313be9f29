"""Transformations of encoded columns: binning, crossing and group indices."""
