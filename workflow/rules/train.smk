"""A run's folder is named by its settings and its mathematics, so one that exists is current."""


rule train:
    """Train a run, or resume it, and evaluate it. The weights are beside the declared mark."""
    input:
        jobs.training_inputs,
    output:
        "results/runs/{key}/trained",
    log:
        "logs/train/{key}.log",
    priority: jobs.priority
    resources:
        **jobs.resources.of_a_run(),
    params:
        run=jobs.arguments,
    shell:
        "{jobs.command} train {params.run} --log {log:q}"


rule evaluate:
    """Evaluate a run that was trained earlier, when its tests have changed."""
    input:
        jobs.evaluation_inputs,
    output:
        update("results/runs/{key}/{evaluation}.json"),
    log:
        "logs/evaluate/{key}-{evaluation}.log",
    priority: jobs.priority
    resources:
        **jobs.resources.of_a_run(),
    params:
        run=jobs.arguments,
    shell:
        "{jobs.command} evaluate {params.run} --log {log:q}"
