"""The `lengthgen` command. A subcommand's code is imported only when it runs."""

import argparse
import math
import os
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, TextIO

from lengthgen import __version__
from lengthgen.errors import LengthgenError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    module, function = options.pop("handler").split(".")
    with _copying_output(options.pop("log", None)):
        try:
            command = getattr(import_module(f"lengthgen.commands.{module}"), function)
            return command(**options) or 0
        except BrokenPipeError:  # as in `lengthgen sample ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (LengthgenError, OSError) as error:
            print(f"lengthgen: {error}", file=sys.stderr)
        except KeyboardInterrupt:
            return 130
        except Exception as error:
            if isinstance(error, MemoryError) or re.search("allocate|out of memory", str(error)):
                problem = "out of memory; try a smaller model or batch"
            else:
                traceback.print_exc()
                problem = "failed"
            print(f"lengthgen: {problem} ({error!r:.200})", file=sys.stderr)
        return 1


class _Both:
    """A stream that also writes to a log."""

    def __init__(self, stream: TextIO, log: TextIO) -> None:
        self.stream, self.log = stream, log

    def write(self, text: str) -> int:
        self.log.write(text)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def _copying_output(path: Path | None) -> Iterator[None]:
    with ExitStack() as stack:
        if path:
            log = stack.enter_context(path.open("w", buffering=1, encoding="utf-8"))
            stack.enter_context(redirect_stdout(_Both(sys.stdout, log)))
            stack.enter_context(redirect_stderr(_Both(sys.stderr, log)))
        yield


def _parser() -> Parser:
    parser = Parser(
        prog="lengthgen",
        description="Length generalization transfer in transformers: a replication. "
        "The main job is `snakemake --cores all figures`; these commands are its tools.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(handler: str, summary: str, *parents: Parser) -> Parser:
        name = handler.split(".")[1]
        added = commands.add_parser(name, help=summary, description=summary, parents=parents)
        added.set_defaults(handler=handler)
        return added

    # Options that are left out come from params.yaml.
    scale = Parser(add_help=False, argument_default=argparse.SUPPRESS)
    scale.add_argument("--scale", help="such as laptop or workstation (default: from params.yaml)")
    scale.add_argument(
        "--set", action="append", metavar="PATH=VALUE", help="such as model.width=64; may repeat"
    )
    study = Parser(add_help=False, argument_default=argparse.SUPPRESS, parents=[scale])
    study.add_argument("--seeds", help="how many, counting from 43, or a list such as 0,1,2")
    study.add_argument("--only", metavar="EXPERIMENTS", help="such as 3a,4c")
    study.add_argument("--pretrained", metavar="true|false", help="include the fine-tuning runs")
    logged = Parser(add_help=False, argument_default=argparse.SUPPRESS)
    logged.add_argument("--log", type=Path, help="copy the output to this file")
    machine = Parser(add_help=False, argument_default=argparse.SUPPRESS)
    machine.add_argument("--device", metavar="auto|cpu|cuda")
    machine.add_argument("--fast", metavar="true|false", help="false runs the definition alone")
    trial = Parser(add_help=False, parents=[scale, machine, logged])
    trial.add_argument("experiment", help="such as 3a; `lengthgen plan` lists them")
    trial.add_argument("--seed", help="default: the scale's first")
    trial.add_argument("--key", help=argparse.SUPPRESS)  # RUN or RUN/EVALUATION, from the workflow

    sample = command("sample.sample", "print examples of a task as JSON lines")
    sample.add_argument("task")
    sample.add_argument("--length", type=int, default=8, help="digits, characters or nodes")
    sample.add_argument("--count", type=int, default=5)
    sample.add_argument("--seed", type=int, default=0)
    sample.add_argument("--grid", type=int, default=8, help="the side of a maze's grid")

    command("plan.plan", "list the runs, which of them exist, and what the rest will cost", study)
    train = command("runs.train", "train one run, or resume it, and evaluate it", trial)
    train.add_argument("--max-time", type=_seconds, default=math.inf, help="such as 90, 20m or 2h")
    train.add_argument("--again", action="store_true", help="replace the run if it is finished")
    command("runs.evaluate", "test one trained run at every length and checkpoint", trial)

    audit = command("audit.audit", "check that results are whole, and follow from their runs")
    audit.add_argument("folder", type=Path, help="such as results/laptop")
    audit.add_argument(
        "--against", type=Path, metavar="OTHER", help="other results to compare with"
    )
    command("publish.publish", "add finished runs to results/published/<scale>", study)
    redraw = command("publish.redraw", "draw figures and claims again from a folder's tables")
    redraw.add_argument("folder", type=Path, help="such as results/published/laptop")

    certify = command(
        "certify.certify", "show that edited code computes the same, and keep its runs"
    )
    how = certify.add_mutually_exclusive_group()
    how.add_argument("--check", action="store_true", help="only say whether the code is certified")
    how.add_argument("--new", action="store_true", help="record what differs as new mathematics")

    bench = command("bench.bench", "time training and evaluation against the usual recipe")
    bench.add_argument("--quick", action="store_true", help="only the paper's model on group 3a")
    bench.add_argument("--json", action="store_true", dest="as_json", help="print JSON")
    bench.add_argument("--case", action="append", dest="names", help="only this case; may repeat")

    init = command("init.init", "start a study of your own in a folder")
    init.add_argument("folder", type=Path)
    init.add_argument("--blank", action="store_true", help="one small example, and not the paper")
    export = command("export.export", "write a run as a folder that Transformers loads", scale)
    export.add_argument("run", help="an experiment's name, a run's key, or a run's folder")
    export.add_argument("folder", type=Path)
    export.add_argument("--seed", help="with an experiment's name; default: the scale's first")
    export.add_argument("--step", type=int, help="an earlier checkpoint")
    prune = command("prune.prune", "list the runs that no scale, table or figure uses")
    prune.add_argument("--delete", action="store_true", help="and delete them")

    job = command(
        "jobs.job", "one of the workflow's small jobs; its rules call this", study, logged
    )
    kinds = ["test_set", "fetch", "setup", "tables", "figure", "verdicts", "report", "check"]
    job.add_argument("kind", choices=kinds)
    job.add_argument("name", nargs="?")
    return parser


def _seconds(text: str) -> float:
    number = text.rstrip("smh")
    try:
        seconds = float(number) * {"": 1, "s": 1, "m": 60, "h": 3600}[text[len(number) :]]
    except (ValueError, KeyError):
        seconds = math.nan
    if not seconds > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time; allowed: 90, 90s, 20m, 1.5h")
    return seconds
