"""The `workbench` command. Each command imports what it needs only when it runs."""

import argparse
import sys
from collections.abc import Sequence

from workbench import __version__
from workbench.core.errors import WorkbenchError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, options.jupyter = parser.parse_known_args(arguments)
    if options.jupyter and options.command is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(options.jupyter)}")
    try:
        return int(options.command(options) or 0)
    except (WorkbenchError, OSError) as error:
        print(f"workbench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("workbench: stopped.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="workbench", description="Propose hypotheses, and let evidence decide."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="execute a report; write its notebook and HTML")
    run.add_argument("notebook", help="a report's name (see `workbench list`) or a .ipynb file")
    _add_parameters(run)
    run.add_argument("--out", default="workbench-runs", help="folder (default: %(default)s)")
    run.set_defaults(command=_run)

    lab = commands.add_parser("lab", help="open the tour in JupyterLab, which gets any flags")
    lab.set_defaults(command=_lab)

    listing = commands.add_parser("list", help="list the reports and their parameters")
    listing.set_defaults(command=_list)
    return parser


def _add_parameters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set one of the notebook's parameters",
    )


def _run(options: argparse.Namespace) -> None:
    from workbench.reports.runner import run_report

    report = run_report(options.notebook, dict(options.parameter), out=options.out)
    for name, value in report.figures.items():
        print(f"{name}: {value}")
    print(f"\nNotebook: {report.notebook}\nReport:   {report.html}")


def _lab(options: argparse.Namespace) -> int:
    from workbench.reports.tour import open_lab

    return open_lab(options.jupyter)


def _list(options: argparse.Namespace) -> None:
    from workbench.reports import catalogue

    for name in catalogue.report_names():
        known = catalogue.defaults(catalogue.read_notebook(catalogue.find_notebook(name)))
        print(name, *(f"    {key} = {value!r}" for key, value in known.items()), sep="\n")


if __name__ == "__main__":
    sys.exit(main())
