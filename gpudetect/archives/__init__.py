"""Text detection in archives of millions of images, on a Dask cluster. Start at `run.batch`.

Inputs flow through these modules: sources → backlog → dispatch → worker → store → shards.

The calling process, the driver, lists the inputs and is the only writer of results, which go into
numbered files called shards. Workers only read, so a task can be repeated without harm.
"""
