"""Archives of millions of images, searched on a Dask cluster. `run.batch` is the way in.

    sources → backlog → dispatch → worker → store → shards

The calling process, the driver, lists the inputs and alone writes the results. Workers only read,
so a task can be repeated without harm.
"""
