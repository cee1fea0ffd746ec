"""Running jobs: in this machine's threads, or on a Dask cluster."""
