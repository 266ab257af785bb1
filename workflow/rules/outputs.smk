"""Results with fixed names: each step's record says whether they are current."""

for step in study.steps:

    rule:
        name:
            step.name
        input:
            lambda _, step=step: study.inputs(step),
        output:
            [
                report(str(path), category=step.name) if path.suffix == ".csv" else path
                for path in step.outputs
            ],
        log:
            f"logs/{study.scale}/{step.name}.log",
        benchmark:
            f"logs/{study.scale}/{step.name}.tsv"
        localrule: True
        priority: HEADLINE_PRIORITY
        params:
            job=step.name.replace("_", " "),
        shell:
            "{study.command} job {params.job} {study.options} " + LOGGED
