"""The verdicts, and the page that holds everything."""


rule verdicts:
    """Judge the claims of config/claims.yaml."""
    input:
        jobs.inputs_of("verdicts"),
    output:
        report(update("results/{scale}/claims.csv"), category="verdicts"),
        report(update("results/{scale}/effects.csv"), category="verdicts"),
        update("results/{scale}/verdicts.png"),
        update("results/{scale}/verdicts.txt"),
        update("results/{scale}/curves.csv"),
        update("results/{scale}/dvc_curves.csv"),
        update("results/{scale}/metrics.json"),
        update("results/{scale}/provenance/claims.json"),
    log:
        "logs/{scale}/verdicts.log",
    localrule: True
    priority: FIRST
    shell:
        "{jobs.command} job verdicts {jobs.options} --log {log:q}"


rule page:
    """The verdicts and every figure, in one file that opens offline."""
    input:
        jobs.inputs_of("report"),
    output:
        update("results/{scale}/report.html"),
        update("results/{scale}/provenance/report.json"),
    log:
        "logs/{scale}/report.log",
    localrule: True
    priority: FIRST
    shell:
        "{jobs.command} job report {jobs.options} --log {log:q}"
