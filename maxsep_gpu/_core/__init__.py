"""Arrays, checks, labels, chunks of rows and Dask: what every other layer builds on."""
