"""test sets -> training -> evaluation -> tables -> figures and claims"""

from lengthgen.workflow import HEADLINE_PRIORITY, Workflow

study = Workflow(config)


report: study.report_description()


rule figures:
    """Every figure, and the verdicts on the paper's claims."""
    input:
        study.targets(),


rule headline:
    """Figure 1 alone."""
    input:
        study.targets("headline"),


include: "workflow/rules/runs.smk"
include: "workflow/rules/outputs.smk"


onstart:
    study.refuse_without_gpu(local=workflow.local_exec)


onsuccess:
    study.finish()
