"""The stages of the pipeline. Each fills one resumable folder."""
