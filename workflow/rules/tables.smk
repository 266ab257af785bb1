"""Tables, checked by pandera. `update` keeps the earlier files if a job fails."""


rule tables:
    """Every run's evaluations, as tidy tables."""
    input:
        jobs.inputs_of("tables"),
    output:
        report(update("results/{scale}/tables/runs.csv"), category="tables"),
        report(update("results/{scale}/tables/accuracy.csv"), category="tables"),
        report(update("results/{scale}/tables/scores.csv"), category="tables"),
        report(update("results/{scale}/tables/loss.csv"), category="tables"),
        update("results/{scale}/tables/mistakes.csv"),
        update("results/{scale}/tables/ablation.csv"),
        update("results/{scale}/tables/attention.csv"),
        update("results/{scale}/tables/patterns.csv"),
        update("results/{scale}/tables/paper_gaps.csv"),
        update("results/{scale}/provenance/tables.json"),
    log:
        "logs/{scale}/tables.log",
    localrule: True
    priority: FIRST
    shell:
        "{jobs.command} job tables {jobs.options} --log {log:q}"


rule setup:
    """The models, their settings and examples of the tasks, which need no run."""
    input:
        jobs.inputs_of("setup"),
    output:
        report(update("results/{scale}/tables/setup/models.csv"), category="setup"),
        report(update("results/{scale}/tables/setup/examples.csv"), category="setup"),
        report(update("results/{scale}/tables/setup/hyperparameters.csv"), category="setup"),
        report(update("results/{scale}/tables/setup/mazes.csv"), category="setup"),
        update("results/{scale}/provenance/setup.json"),
    log:
        "logs/{scale}/setup.log",
    localrule: True
    priority: FIRST
    shell:
        "{jobs.command} job setup {jobs.options} --log {log:q}"
