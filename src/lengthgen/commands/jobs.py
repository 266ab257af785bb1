"""The workflow's small jobs. Each imports only what it needs."""

from typing import Any

from lengthgen.errors import CHANGED, LengthgenError
from lengthgen.store.trials import download_mark, test_set_path
from lengthgen.study import load_study
from lengthgen.workflow.contents import Contents


def job(kind: str, name: str | None, **options: Any) -> None:
    contents = Contents.of(load_study(options))
    trials = contents.trials
    if kind == "test_set":
        from lengthgen.evaluation.test_sets import write_test_set

        wanted = {test_set_path(t).stem: t for trial in trials for t in trial.test_sets}
        write_test_set(test_set := expected(wanted, name), test_set_path(test_set))
    elif kind == "fetch":
        from lengthgen.pretrained.fetching import Checkpoint

        models = {download_mark(m).name: m for t in trials if (m := t.experiment.pretrained)}
        Checkpoint(expected(models, name))
    elif kind == "check":
        outputs = {output.name: output for output in contents.outputs}
        for output in str(name).split(","):
            if not expected(outputs, output).is_current():
                raise LengthgenError(f"{output}: {CHANGED}")
    else:
        from lengthgen.workflow import making

        if kind == "figure":
            expected(contents.figures, name)
        try:
            getattr(making, f"make_{kind}")(contents, *filter(None, [name]))
        except FileNotFoundError as error:
            raise LengthgenError(f"{error.filename} is missing: {CHANGED}") from None


def expected(things: dict[str, Any], name: str | None) -> Any:
    """What the workflow planned must still be what the config gives."""
    if name not in things:
        raise LengthgenError(f"{name}: {CHANGED}")
    return things[name]
