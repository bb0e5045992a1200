"""The front door: public API, CLI, pipeline, recipes, study and report."""
