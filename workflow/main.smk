"""test sets -> training and evaluation -> tables -> figures, verdicts and the report"""

from lengthgen.workflow.rules import FIRST, Jobs

jobs = Jobs(workflow)


report: jobs.report_description()


wildcard_constraints:
    scale=jobs.scale,
    key="[0-9a-f]{16}",
    evaluation="(accuracy|errors|circuits)-[0-9a-f]{16}",
    figure=r"\w+",


rule figures:
    """Every figure, and the verdicts on the paper's claims."""
    input:
        jobs.targets(),


rule headline:
    """Figure 1 alone."""
    input:
        jobs.targets("idea"),


include: "rules/data.smk"
include: "rules/train.smk"
include: "rules/tables.smk"
include: "rules/figures.smk"
include: "rules/report.smk"


onstart:
    jobs.start()


onsuccess:
    jobs.finish()
