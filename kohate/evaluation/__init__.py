"""Score a model on labelled rows with the pre-launch checks, or on raw traffic, and write the report."""
