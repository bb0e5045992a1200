"""How kohate sets up ONNX Runtime, for a whole model's graph and for an encoder's int8 layers alike."""

from typing import Any


def session_options(threads: int) -> Any:
    """0 threads means one for each core."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Nearly every batch has a new shape, and other work needs the cores between two batches.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options
