"""Training data are made on the fly. Test sets and pretrained models are on disk."""


rule test_set:
    """Fixed examples of one task, at every length."""
    output:
        "results/test_sets/{name}.npz",
    log:
        "logs/test_set/{name}.log",
    localrule: True
    priority: jobs.test_set_priority
    shell:
        "{jobs.command} job test_set {wildcards.name:q} {jobs.options} --log {log:q}"


rule fetch:
    """Download and check a pretrained model: here, since a compute node may have no network."""
    output:
        touch("results/downloads/{key}"),
    log:
        "logs/fetch/{key}.log",
    localrule: True
    priority: FIRST // 2
    shell:
        "{jobs.command} job fetch {wildcards.key} {jobs.options} --log {log:q}"
