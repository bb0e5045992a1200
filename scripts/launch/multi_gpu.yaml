# Plain data parallelism, with no DeepSpeed. kohate picks bf16 where the cards have it.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_processes: 2
mixed_precision: "no"
