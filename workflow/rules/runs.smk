"""Results whose names hold their keys: one that exists is current."""

LOGGED = "2>&1 | tee {log:q}"


wildcard_constraints:
    key="[0-9a-f]{16}",
    evaluation="(accuracy|circuits)-[0-9a-f]{16}",


rule test_set:
    output:
        "results/test_sets/{name}.npz",
    log:
        "logs/test_set/{name}.log",
    benchmark:
        "logs/test_set/{name}.tsv"
    localrule: True
    priority: study.test_set_priority
    shell:
        "{study.command} job test_set {wildcards.name:q} {study.options} " + LOGGED


rule fetch:
    """Local, since a cluster's compute nodes may have no network."""
    output:
        touch("results/downloads/{key}"),
    log:
        "logs/fetch/{key}.log",
    benchmark:
        "logs/fetch/{key}.tsv"
    localrule: True
    priority: HEADLINE_PRIORITY // 2
    shell:
        "{study.command} job fetch {wildcards.key} {study.options} " + LOGGED


rule train:
    input:
        study.training_inputs,
    output:
        "results/runs/{key}/trained",
    log:
        "logs/train/{key}.log",
    benchmark:
        "logs/train/{key}.tsv"
    priority: study.priority
    resources:
        gpu=study.gpus,
        mem_mb=study.megabytes,
        runtime=study.minutes,
    params:
        run=study.arguments,
    shell:
        "{study.command} train {params.run} " + LOGGED


rule evaluate:
    """Training leaves its evaluations behind, so this has work only when the tests changed."""
    input:
        study.evaluation_inputs,
    output:
        "results/runs/{key}/{evaluation}.json",
    log:
        "logs/evaluate/{key}-{evaluation}.log",
    benchmark:
        "logs/evaluate/{key}-{evaluation}.tsv"
    priority: study.priority
    resources:
        gpu=study.gpus,
        mem_mb=study.megabytes,
        runtime=30,
    params:
        run=study.arguments,
    shell:
        "{study.command} evaluate {params.run} " + LOGGED
