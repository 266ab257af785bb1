"""A job a figure, which waits only for the runs that it shows."""


rule figure:
    """A figure of config/figures.yaml, with a CSV of what it plots."""
    input:
        jobs.figure_inputs,
    output:
        update("results/{scale}/figures/{figure}.pdf"),
        update("results/{scale}/figures/{figure}.png"),
        report(update("results/{scale}/figures/{figure}.csv"), category="figures"),
        update("results/{scale}/provenance/figure-{figure}.json"),
    log:
        "logs/{scale}/figure-{figure}.log",
    localrule: True
    priority: FIRST
    shell:
        "{jobs.command} job figure {wildcards.figure} {jobs.options} --log {log:q}"
