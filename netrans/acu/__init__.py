"""ACU models: the layer table, the emitter, the files and the runtime."""
